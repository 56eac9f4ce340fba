"""Migration of the plugin files that are stored in a run or a model."""

import ast

TAGS = "__import__('dataclasses').replace({}, cacheable={})"


def upgrade_source(source: bytes) -> bytes:
    """Rewrite the two names of fsl 0.1 that a stored plugin may use: `added` and `cacheable`."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # importing it will say what is wrong
        return source
    before = ast.dump(tree)
    tree = _Upgrade().visit(tree)
    return source if ast.dump(tree) == before else ast.unparse(tree).encode()


class _Upgrade(ast.NodeTransformer):
    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        """pydantic's `Field` takes the arguments that `added` took."""
        old = [each for each in node.names if (node.module, each.name) == ("fsl_core", "added")]
        node.names = [each for each in node.names if each not in old]
        lines = "".join(f"from pydantic import Field as {e.asname or e.name}\n" for e in old)
        return [*ast.parse(lines).body, *([node] if node.names else [])]

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.ClassDef:
        self.generic_visit(node)
        names = {
            each.id: each
            for line in node.body
            if isinstance(line, ast.Assign | ast.AnnAssign)
            for each in ast.walk(line)
            if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
        }
        if "cacheable" in names and node.bases:
            names["cacheable"].id = "_cacheable"
            tags = "tags" if "tags" in names else f"{ast.unparse(node.bases[0])}._declared"
            node.body += ast.parse(f"tags = {TAGS.format(tags, '_cacheable')}").body
        return node
