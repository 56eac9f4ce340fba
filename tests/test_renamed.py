"""A spelling that is gone gets a message with the new one."""

from pathlib import Path

import pytest

from fsl_core import Method, UserError, load_recipe
from fsl_core.migrations.plugins import upgrade_source


@pytest.mark.parametrize(
    ("override", "advice"),
    [
        ("stages.meta.optimizer=adam", "Write adamw"),
        ("stages.meta.decay_every=5", "schedule: {name: step, every: ...}"),
        ("evaluate.all_classes=true", "evaluate.evaluations, as in [episodic, all_classes]"),
        ("dataset.rules=1", "Leave it out"),
    ],
)
def test_an_old_setting(tiny_recipe, override, advice):
    with pytest.raises(UserError) as refusal:
        load_recipe(tiny_recipe, [override])
    assert advice in str(refusal.value)


def test_an_old_import(tiny_recipe):
    Path("old.py").write_text("from fsl_core import Method, added")
    with pytest.raises(UserError, match=r"`added` is gone\. Give the option its plain default"):
        load_recipe(tiny_recipe, ["plugins=old.py"])


def test_an_old_tag():
    with pytest.raises(UserError, match=r"Tags\(cacheable="):
        type("Old", (Method,), {"cacheable": False})


@pytest.mark.parametrize("own", ["", "tags = Tags(transductive=True)"])
def test_a_stored_plugin_keeps_its_tags(own):
    source = f"""
from fsl_core import Method, Tags
class Base(Method):
    tags = Tags(trains_on_novel=True)
class Old(Base):
    name, cacheable = "old", False
    {own}
"""
    exec(upgrade_source(source.encode()), module := {})
    tags = module["Old"].tags
    assert (tags.cacheable, tags.transductive, tags.trains_on_novel) == (False, bool(own), not own)
