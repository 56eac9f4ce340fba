from fsl_core.cli.common import OverridesArgument, RecipeArgument, SmokeOption, TrustOption


def command(
    recipe: RecipeArgument,
    overrides: OverridesArgument = None,
    smoke: SmokeOption = False,
    trust_code: TrustOption = False,
) -> None:
    """Validate a recipe and its data, and print the recipe with every setting."""
    from fsl_core.console import note, warn
    from fsl_core.runs.plan import check

    plan = check(recipe, overrides or (), smoke=smoke, trust_code=trust_code)
    for name, split in plan.splits.named().items():
        note(f"{name}: {len(split.classes)} classes, {len(split)} images")
    for caveat in plan.caveats:
        warn(caveat)
    print(plan.recipe.to_yaml(), end="")
