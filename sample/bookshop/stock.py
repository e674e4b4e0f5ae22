from dataclasses import dataclass, field


@dataclass
class Warehouse:
    copies: dict[str, int] = field(default_factory=dict)
    holds: list[tuple[str, str, int]] = field(default_factory=list)

    def reserve_copies(self, isbn: str, quantity: int, holder: str) -> None:
        if self.copies.get(isbn, 0) < quantity:
            raise LookupError(f"too few copies of {isbn}")
        self.copies[isbn] -= quantity
        self.holds.append((holder, isbn, quantity))
