"""Follows statements in the order in which they run. A function's body waits until its scope is whole."""

import ast
from collections import deque
from collections.abc import Iterable

from msgspec.structs import replace

from groundcall.checker import classes, containers, guards, imports, overrides
from groundcall.checker.callees import Callees
from groundcall.checker.context import Context
from groundcall.checker.facts import last_name
from groundcall.checker.parameters import parameters_of
from groundcall.checker.scopes import Layer, Scope
from groundcall.checker.values import (
    NONE,
    Api,
    Arguments,
    Function,
    Guard,
    Instance,
    Items,
    Managed,
    Role,
    Table,
    UserClass,
    UserFunction,
    Value,
)

EXITS = (ast.Return, ast.Continue, ast.Break)
ROLES: dict[str, Role] = {"staticmethod": "staticmethod", "classmethod": "classmethod"}
ROLES |= dict.fromkeys(["property", "cached_property"], "property")
ROLES |= {"contextmanager": "contextmanager"}
ROLES |= dict.fromkeys(["wraps", "cache", "lru_cache", "override", "final"], "")


class Flow(Callees):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.waiting: deque[UserFunction] = deque()
        self.owner: UserClass | None = None  # The class whose body is being read.
        self.last_scope = context.scope  # The innermost one that reaches the end of the code.

    def run(self, tree: ast.Module, edited: tuple[int, int] | None = None) -> None:
        """With the first and last line of an edit, it reads only the functions of the statements there."""
        self.block(tree.body)
        if edited:
            touched = [
                one for one in tree.body if one.lineno <= edited[1] and (one.end_lineno or 0) >= edited[0]
            ]
            lines = range(touched[0].lineno, (touched[-1].end_lineno or 0) + 1) if touched else ()
            self.waiting = deque(function for function in self.waiting if function.node.lineno in lines)
        end = tree.body[-1].end_lineno if tree.body else 0
        while self.waiting:
            function = self.waiting.popleft()
            scope = self.function_body(function)
            if function.node.end_lineno == end:
                self.last_scope = scope

    def block(self, statements: Iterable[ast.stmt]) -> None:
        before = self.report.excused  # A guard that exits early covers the rest of its block.
        for statement in statements:
            self.report.statement_line = statement.lineno
            self.statement(statement)
        self.report.excused = before

    def statement(self, node: ast.stmt) -> None:
        scope = self.context.scope
        match node:
            case ast.Expr():
                self.evaluate(node.value)
            case ast.Assign():
                value = self.assigned(node.value)
                for target in node.targets:
                    self.assign(target, value)
            case ast.AnnAssign():
                if scope.parent is None or scope.is_class:
                    self.annotation(node.annotation)
                value = self.assigned(node.value) if node.value else None
                if value is None or (value == NONE and scope.is_class):
                    value = self.declared(node.annotation) or value
                self.assign(node.target, value)
            case ast.AugAssign():
                self.evaluate(node.value)
                held = scope.lookup(node.target.id) if isinstance(node.target, ast.Name) else None
                containers.release(held if isinstance(held, Items | Table) else None)
                self.assign(node.target, held if isinstance(held, Instance) else None)
            case ast.Return():
                scope.results.append(self.assigned(node.value) if node.value else NONE)
            case ast.If():
                self.choice(node)
            case ast.For() | ast.AsyncFor() | ast.While():
                self.loop(node)
            case ast.With() | ast.AsyncWith():
                self.managed(node)
            case ast.Try() | ast.TryStar():
                self.attempt(node)
            case ast.Match():
                self.cases(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.function(node)
            case ast.ClassDef():
                self.define_class(node)
            case ast.Import():
                imports.plain_import(self.context, node)
            case ast.ImportFrom():
                imports.from_import(self.context, node)
            case ast.Delete():
                for target in node.targets:
                    self.assign(target, None)
            case ast.Assert():
                excused = self.condition(node.test)
                self.report.excused |= excused if scope.parent else guards.NOTHING
            case ast.Raise(exc=ast.expr() as exception):
                self.evaluate(exception)

    def assigned(self, node: ast.expr) -> Value:
        value = self.evaluate(node)
        return Guard() if value is None and self.tests_installation(node) else value

    def annotation(self, node: ast.expr | None) -> None:
        if node and not self.context.facts.lazy_annotations:
            self.evaluate(node)

    def branch(self, statements: list[ast.stmt], into: list[Layer]) -> None:
        with self.context.scope.branch() as layer:
            self.block(statements)
        if not (statements and isinstance(statements[-1], ast.Return | ast.Raise)):
            into.append(layer)

    def choice(self, node: ast.If) -> None:
        before, exits = self.report.excused, False
        branches: list[Layer] = []
        rest: list[ast.stmt] = [node]
        reached: bool | None = True  # Whether the earlier tests all fail.
        while len(rest) == 1 and isinstance(link := rest[0], ast.If):  # A long `elif` chain is a deep tree.
            self.report.statement_line = link.lineno
            excused, verdict = self.test(link.test)
            verdict = verdict or is_main(link.test) or verdict
            self.report.excused |= excused
            with self.governed(False if False in (reached, verdict) else reached and verdict, link.body):
                self.branch(link.body, branches)
            reached = False if verdict or reached is False else None if verdict is None else reached
            exits |= self.leaves(link.body)
            rest = link.orelse
        with self.governed(reached, rest):
            self.branch(rest, branches)
        self.context.scope.join(branches)
        if not exits and not self.leaves(rest):
            self.report.excused = before

    def leaves(self, statements: list[ast.stmt]) -> bool:
        """Whether a branch skips what follows. A script that refuses old versions is held to this one."""
        last = statements[-1] if statements else None
        return isinstance(last, EXITS) or (
            isinstance(last, ast.Raise) and self.context.scope.parent is not None
        )

    def loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        context, scope = self.context, self.context.scope
        iterable = None if isinstance(node, ast.While) else self.evaluate(node.iter)
        item = self.item_of(iterable)
        # A later turn sees what an earlier one left, so try one first if that can change anything.
        bound, used = context.facts.names_of_loop(node)
        for name in used & context.facts.mutated:
            containers.loosen(scope.lookup(name))
        if self.report.muted or self.follows_call:
            for name in bound:
                if scope.holds(name) and not isinstance(scope.lookup(name), Instance | Api):
                    scope.bind(name, None)
        elif any(scope.lookup(name) for name in bound):
            with self.report.muting():
                self.turn(node, item)
        if isinstance(node, ast.For) and isinstance(iterable, Items):
            from groundcall.checker.replay import follow_turns

            follow_turns(context, node, iterable)
        self.turn(node, item)
        branches: list[Layer] = [{}]
        self.branch(node.orelse, branches)
        scope.join(branches)

    def turn(self, node: ast.For | ast.AsyncFor | ast.While, item: Value) -> None:
        scope = self.context.scope
        with scope.branch() as layer:
            if isinstance(node, ast.While):
                self.evaluate(node.test)
            else:
                self.assign(node.target, item)
            self.block(node.body)
        scope.join([layer, {}])

    def managed(self, node: ast.With | ast.AsyncWith) -> None:
        excused = guards.NOTHING
        for item in node.items:
            manager = self.evaluate(item.context_expr)
            excused |= guards.suppressed_by(item.context_expr)
            if item.optional_vars:
                entered = self.special(manager, "__enter__", item.optional_vars)
                self.assign(item.optional_vars, manager.value if isinstance(manager, Managed) else entered)
        with self.report.excusing(excused):
            self.block(node.body)

    def attempt(self, node: ast.Try | ast.TryStar) -> None:
        scope = self.context.scope
        caught = guards.NOTHING.union(*(guards.caught_by(handler.type) for handler in node.handlers))
        # After an import that may fail, and in a fallback, any name may be meant for another version.
        imports_first = any(isinstance(statement, ast.Import | ast.ImportFrom) for statement in node.body)
        fallback = guards.EVERYTHING if caught else guards.NOTHING
        optional = fallback if imports_first and "ImportError" in caught else guards.NOTHING
        with scope.branch() as tried:
            with self.report.excusing(caught | optional):
                self.block(node.body)
            with self.report.excusing(optional):
                self.block(node.orelse)
        branches = [tried]
        for handler in node.handlers:
            with scope.branch() as layer, self.report.excusing(fallback):
                if handler.type:
                    self.evaluate(handler.type)
                scope.join([tried, {}])
                if handler.name:
                    scope.bind(handler.name, None)
                self.block(handler.body)
            if not isinstance(handler.body[-1], ast.Return | ast.Raise):
                branches.append(layer)
        scope.join(branches)
        self.block(node.finalbody)

    def cases(self, node: ast.Match) -> None:
        scope = self.context.scope
        branches: list[Layer] = [{}]
        with self.report.excusing(self.condition(node.subject)):
            self.forget(node.subject)
            for case in node.cases:
                for pattern in ast.walk(case.pattern):
                    if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                        scope.bind(name, None)
                excused = self.condition(case.guard) if case.guard else guards.NOTHING
                with self.report.excusing(excused), self.governed(None, case.body):
                    self.branch(case.body, branches)
        scope.join(branches)

    def decorators(self, node: Function | ast.ClassDef) -> guards.Excused:
        """`skipIf(version < ...)` guards all that it decorates."""
        return guards.NOTHING.union(*map(self.condition, node.decorator_list))

    def function(self, node: Function) -> None:
        scope = self.context.scope
        excused = self.report.excused
        if not self.follows_call:
            excused |= self.decorators(node)
            for default in filter(None, [*node.args.defaults, *node.args.kw_defaults]):
                self.evaluate(default)
            for annotation in [*(argument.annotation for argument in parameters_of(node.args)), node.returns]:
                self.annotation(annotation)
        owner = self.owner if scope.is_class else None
        function = UserFunction(node, self.context, scope, excused, owner, self.role_of(node))
        scope.bind(node.name, self.decorated(function) if function.role == "wrapped" else function)
        self.schedule(function)

    def decorated(self, function: UserFunction) -> Value:
        """What the user's own decorator puts in a function's place."""
        decorators = getattr(function.node, "decorator_list", [])
        if function.owner or len(decorators) > 1:
            return None
        with self.report.muting():
            decorator = self.evaluate(decorators[0])
            if not isinstance(decorator, UserFunction):
                return None
            given = Arguments([replace(function, role="")])
            result = self.own_call(decorators[0], decorator, given)
        return result if isinstance(result, UserFunction) else None

    def role_of(self, node: Function) -> Role:
        roles: set[Role] = set()
        for decorator in node.decorator_list:
            if (name := classes.decorator_name(decorator)) in ROLES:
                roles.add(ROLES[name])
            elif not any(plain.endswith(f".{name}") for plain in self.known.plain_decorators):
                return "wrapped"
            else:
                with self.report.muting():
                    api = self.evaluate(decorator.func if isinstance(decorator, ast.Call) else decorator)
                if not isinstance(api, Api) or api.entry.name not in self.known.plain_decorators:
                    return "wrapped"
        return max(roles, default="")

    def schedule(self, function: UserFunction) -> None:
        if self.report.muted:
            return
        if getattr(function.node, "name", "") == "__init__":  # It sets the attributes that other methods use.
            self.waiting.appendleft(function)
        else:
            self.waiting.append(function)

    def function_body(self, function: UserFunction) -> Scope:
        """Checks a function, whatever its arguments."""
        context, node = self.context, function.node
        outer, excused = context.scope, self.report.excused
        context.scope, scope = function.scope, Scope(function.scope)
        for argument in parameters_of(node.args):
            variadic = argument in (node.args.vararg, node.args.kwarg)
            value = None if variadic else self.declared(argument.annotation)
            scope.bind(argument.arg, value if isinstance(value, Instance | Items | Table) else None)
        if node.args.kwarg:
            scope.bind(node.args.kwarg.arg, Table({}, closed=False, layer=scope.layers[-1]))
        leading = [*node.args.posonlyargs, *node.args.args]
        if function.owner and not isinstance(node, ast.Lambda):
            static = {"staticmethod", "classmethod"} & set(map(last_name, node.decorator_list))
            scope.owner, scope.receiver = function.owner, None
            if leading and not static and node.name not in ("__new__", "__init_subclass__"):
                scope.receiver = Instance(function.owner)
                scope.bind(leading[0].arg, scope.receiver)
        context.scope, self.report.excused = scope, function.excused
        if isinstance(node, ast.Lambda):
            self.evaluate(node.body)
        else:
            self.block(node.body)
        context.scope, self.report.excused = outer, excused
        return scope

    def define_class(self, node: ast.ClassDef) -> None:
        context = self.context
        excused = guards.NOTHING if self.follows_call else self.decorators(node)
        written = [
            base
            for base in node.bases
            if last_name(base.value if isinstance(base, ast.Subscript) else base) not in classes.EMPTY_BASES
        ]
        cls = UserClass(node, [self.evaluate(base) for base in written], context)
        cls.subclassed = node.name in context.facts.bases
        classes.set_lineage(cls)
        for base in classes.own_classes(cls)[1:]:
            base.subclassed = True
        outer, owner = context.scope, self.owner
        context.scope, self.owner = Scope(outer, inline=True, is_class=True), cls
        with self.report.excusing(excused):
            self.block(node.body)
            cls.names = context.scope.ever
            if not self.follows_call:
                overrides.check_overrides(context, cls)
        context.scope, self.owner = outer, owner
        outer.bind(node.name, cls)


def is_main(test: ast.expr) -> bool:
    return (
        isinstance(test, ast.Compare)
        and last_name(test.left) == "__name__"
        and isinstance(test.ops[0], ast.Eq)
    )
