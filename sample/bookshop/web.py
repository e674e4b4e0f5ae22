from bookshop.orders import Order
from bookshop.stock import Warehouse


def accept_web_order(order: Order, warehouse: Warehouse) -> int:
    for item in order.items:
        warehouse.reserve_copies(item.isbn, item.quantity, holder=order.reference)
    return order.total_cents()
