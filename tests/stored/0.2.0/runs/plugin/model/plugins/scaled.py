from fsl_core import Method, Tags, hookimpl, ops


class Scaled(Method):
    name = "scaled"
    tags = Tags(cacheable=True)

    class Options(Method.Options):
        scale: float = 10.0
        """Multiplies the cosines."""

    def adapt(self, support):
        return support.mean()

    def score(self, state, query):
        return self.options.scale * ops.cosine(query, state)


@hookimpl
def fsl_components():
    return [Scaled]
