"""Works out which names stand for one entity, and which name stands for several.

A name is split where one person knows its bearers in different circles, such as a colleague and a cousin.
Names are joined where a statement says so, or where one is the only fit for another's short form.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from treemem_core.graph.evidence import Evidence
from treemem_core.graph.names import name_key, short_forms, title_of, without_legal_form
from treemem_core.graph.relation_types import ROLES, kinds_of
from treemem_core.graph.statements import ALIAS, USER, Reference
from treemem_core.languages.transliteration import compact, latin_forms

# Many a colleague is a friend too, so under a full name these circles do not show a second person.
_LOOSE_CIRCLES = frozenset(["friend", "classmate", "roommate", "neighbour", "client"])
# Titles tell people apart as circles do, so they are kept as the circles of an owner whom no name can mean.
_TITLES = " titles"


@dataclass(eq=False)
class Identity:
    """An entity, as far as it is known. After a merge, `root` is the one that stands for both."""

    names: Counter[str] = field(default_factory=Counter)
    """How often each spelling of each of its names occurs."""
    circles: dict[str, set[str]] = field(default_factory=dict)
    """The circles in which it is, by the key of the one whose circles they are."""
    phrases: list[str] = field(default_factory=list)
    """The roles and descriptions that stand for it now, such as "my cousin"."""
    is_unsure: bool = False
    """Whether it stands for a name that several entities have, where nothing shows which is meant."""
    _merged_into: "Identity | None" = None

    @property
    def root(self) -> "Identity":
        """Returns the identity that this one has been merged into, or itself."""
        root = self
        while root._merged_into:
            root = root._merged_into
        if root is not self:
            self._merged_into = root
        return root

    def could_be(self, other: "Identity") -> bool:
        """Returns whether nobody knows the two in different circles."""
        mine, theirs = self.root.circles, other.root.circles
        return all(mine[owner] & theirs[owner] for owner in mine.keys() & theirs.keys())

    def absorb(self, other: "Identity") -> None:
        """Merges another identity into this one."""
        root, other = self.root, other.root
        if root is not other:
            other._merged_into = root
            root.names.update(other.names)
            for owner, circles in other.circles.items():
                root.circles.setdefault(owner, set()).update(circles)


class Names:
    """Maps each name in the evidence to the identities that it may stand for."""

    def __init__(self, evidence: Sequence[Evidence]) -> None:
        self.minor_keys: set[str] = {USER.name}
        """The names that are only short forms, nicknames or transliterations of another."""
        self._circles: dict[str, dict[str, set[str]]] = {}
        self._kinds: dict[str, set[str]] = defaultdict(set)
        self._pairs: set[frozenset[str]] = set()
        self._split: dict[tuple[str, str, str], Identity] = {}
        self._options: dict[str, list[Identity]] = {}
        self._longer: dict[str, list[str]] = defaultdict(list)
        self._found: dict[tuple[str, tuple[str, str] | None], list[Identity]] = {}
        self._titles: dict[str, set[str]] = defaultdict(set)
        self._collect(evidence)
        # Each name comes after the names that it could be a form of.
        for key in sorted(self._circles, key=lambda key: (key.isascii(), -len(key), key)):
            self._settle(key)

    def options(self, reference: Reference) -> list[Identity]:
        """Returns the identities that a name, with its role if it has one, may stand for."""
        wanted = name_key(reference.name), self._circle_of(reference)
        if wanted not in self._found:
            self._found[wanted] = self._find(*wanted)
        return self._found[wanted]

    def join(self, identity: Identity, other: Identity) -> None:
        """Merges two identities."""
        identity.absorb(other)
        self._found.clear()

    def add_option(self, name: str, identity: Identity) -> None:
        """Lets a name stand for one more identity."""
        self._options[name_key(name)].append(identity)
        self._found.clear()

    def _find(self, key: str, circle: tuple[str, str] | None) -> list[Identity]:
        options = _roots(self._options.get(key) or self._forms_of(key))
        if circle:
            if identity := self._split.get((key, *circle)):
                return [identity.root]
            return [one for one in options if circle[1] in one.circles.get(circle[0], ())] or options
        return options

    def _circle_of(self, reference: Reference) -> tuple[str, str] | None:
        """Returns whose circle a reference is in, and which, if it has a role or a title."""
        owner, title = reference.owner, title_of(reference.name)
        if title and (not owner or len(self._titles[name_key(reference.name)]) > 1):
            return _TITLES, title
        return (name_key(owner.name or owner.phrase), ROLES[reference.role].circle) if owner else None

    def _collect(self, evidence: Sequence[Evidence]) -> None:
        for name in {one.name for _, graph in evidence for one in graph.references()}:
            if title := title_of(name):
                self._titles[name_key(name)].add(title)
        for _, graph in evidence:
            for reference in graph.references():
                if reference.name:
                    circles = self._circles.setdefault(name_key(reference.name), {})
                    if circle := self._circle_of(reference):
                        circles.setdefault(circle[0], set()).add(circle[1])
            for statement in (one for one in graph.statements if not one.is_no_change):
                keys = name_key(statement.subject.name), name_key(statement.object.name)
                for key, kind in zip(keys, kinds_of(statement.relation), strict=True):
                    self._kinds[key].update([kind] if kind else [])
                if statement.relation != ALIAS:
                    self._pairs.add(frozenset(keys))
        self._circles.setdefault(USER.name, {})[USER.name] = {"self"}

    def _settle(self, key: str) -> None:
        """Makes the identities of a name, or joins it to those of a longer name."""
        circles, forms = self._circles[key], self._forms_of(key)
        groups = _groups_of_circles(key, circles)
        own = []
        for group in groups:
            identity = Identity(circles={owner: set(some) for owner, some in group.items()})
            fitting = [one for one in forms if one.could_be(identity)]
            sharing = [one for one in fitting if one.circles.keys() & group.keys()]
            if len(fitting := sharing or (fitting if len(groups) == 1 else [])) == 1:
                fitting[0].absorb(identity)
                self.minor_keys.add(key)
            if len(fitting) <= 1:
                own.append(identity)
                self._split |= {(key, owner, one): identity for owner, some in group.items() for one in some}
        if forms and not own:
            self.minor_keys.add(key)
        self._options[key] = [*own, *forms] or [Identity()]
        for form in {*short_forms(key), without_legal_form(key), *latin_forms(key)} - {key}:
            self._longer[form].append(key)

    def _forms_of(self, key: str) -> list[Identity]:
        """Returns the identities of which a name is a short form or a transliteration."""
        longer = [one for one in self._longer.get(key, ()) if self._may_be_short_for(key, one)]
        longer += [one for one in self._longer.get(compact(key), ()) if compact(key) in latin_forms(one)]
        distinct = (one for one in longer if frozenset([key, one]) not in self._pairs)
        return (
            _roots(identity for one in distinct for identity in self._options[one])
            if key != USER.name
            else []
        )

    def _may_be_short_for(self, short: str, full: str) -> bool:
        """Returns whether "Bruno" may be "Bruno Keller". "Boston" is a place, and so is not "Boston Labs"."""
        kinds = self._kinds.get(short, set()) | self._kinds.get(full, set())
        if short == without_legal_form(full):
            return "place" not in kinds
        if short not in short_forms(full) or kinds - {"person"}:
            return False
        return bool(kinds) or (short not in self._kinds and short == short_forms(full)[0])


def _groups_of_circles(key: str, circles: dict[str, set[str]]) -> list[dict[str, set[str]]]:
    """Returns the circles of each entity that has a name, or nothing if the name never comes with a role."""
    loose = _LOOSE_CIRCLES if " " in key else frozenset()
    for owner in sorted(circles, key=lambda owner: (owner != _TITLES, owner != USER.name, owner)):
        if len(circles[owner] - loose) > 1 and key != USER.name:
            return [{owner: {circle}} for circle in sorted(circles[owner] - loose)]
    return [circles] if circles else []


def _roots(identities: Iterable[Identity]) -> list[Identity]:
    return list(dict.fromkeys(identity.root for identity in identities))
