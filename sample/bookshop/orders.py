from dataclasses import dataclass


@dataclass
class Item:
    isbn: str
    quantity: int
    price_cents: int


@dataclass
class Order:
    reference: str
    items: list[Item]

    def total_cents(self) -> int:
        return sum(item.quantity * item.price_cents for item in self.items)
