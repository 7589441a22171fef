"""One unit for each column, in all the files of a table and in the model that reads them."""

from collections.abc import Mapping

from priorfit._base.errors import InputError


class Units(dict[str, tuple[str, str]]):
    """By column, the unit written beside its numbers, and where it was first seen."""

    def settle(self, name: str, unit: str, place: str) -> None:
        """Bare numbers go with any unit but %, beside which 12 might mean 12% or 1200%."""
        known, known_place = self.setdefault(name, (unit, place))
        if unit != known and ((unit and known) or "%" in (unit, known)):
            raise InputError(
                f"Column {name!r} has {unit or 'no unit'} in {place}, but {known or 'no unit'} in "
                f"{known_place}. Write its numbers in one unit."
            )
        if unit and not known:
            self[name] = unit, place

    def merged(self, later: "Units") -> "Units":
        both = Units(self)
        for name, (unit, place) in later.items():
            both.settle(name, unit, place)
        return both

    def expect(self, fitted: Mapping[str, str]) -> None:
        for name, unit in fitted.items():
            self.settle(name, unit, "the fitted rows")

    def written(self) -> dict[str, str]:
        return {name: unit for name, (unit, _) in self.items() if unit}
