from bookshop.orders import Order
from bookshop.stock import Warehouse


def accept_counter_order(order: Order, warehouse: Warehouse) -> int:
    for item in order.items:
        warehouse.res
    return order.total_cents()
