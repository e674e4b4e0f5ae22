use super::fixture::{Fixture, check};
use crate::resolve::NamePosition;

const SHOP: &str = r#"
class Item:
    """For sale."""
    def __init__(self, name: str, price=0):
        self.name = name  # shown

class Base:
    def save(self): ...

class Cart(Base):
    def add(self, item: Item, count=1, *, gift=False) -> "Cart":
        self._last = item
    @property
    def items(self) -> list[Item]: ...
    def __enter__(self) -> Item: ...
"#;
const ITEM: &str = "Member: __init__() name";
const CART: &str = "Member: add() items | Inherited: save() | Private: __enter__() _last";

#[track_caller]
fn check_in_shop(source: &str, expected: &str) {
    let source = format!("from .shop import Cart, Item\n{source}");
    check(&[("app/main.py", &source), ("app/shop.py", SHOP), ("app/__init__.py", "from .shop import *")], expected);
}

#[test]
fn members_come_from_the_reaching_assignment() {
    check_in_shop("def f():\n  x = Cart()\n  x = Item('a')\n  x.$0\n  x = Cart()", &format!("{ITEM} | exhaustive"));
    check_in_shop("def f():\n  x = Cart()\n  y = x\n  if y.$0\n    pass", &format!("{CART} | exhaustive"));
    check_in_shop("def f(x: Item | None):\n  def g():\n    return x.na$0", "Member: name");
}

#[test]
fn inference_follows_calls_fields_and_containers() {
    check_in_shop("def f(c: Cart):\n  c.add(1).items[0].$0", ITEM);
    check_in_shop("def f(c: Cart):\n  for i in c.items:\n    print(f'{i.$0", ITEM);
    check_in_shop("def f():\n  with Cart() as i:\n    return (i.$0", ITEM);
    check_in_shop("class A:\n  def f(self):\n    self.c._last.$0\n  def g(self, c: Cart):\n    self.c = c", ITEM);
    check_in_shop("class A(Cart):\n  def f(self):\n    super().s$0", "Inherited: save()");
}

#[test]
fn all_import_forms_are_resolved() {
    check_in_shop("import app.shop\napp.shop.$0", "Member: Base() Cart() Item()");
    check_in_shop("from . import shop as s\ndef f(i: s.Item):\n  i.$0", ITEM);
    check_in_shop("def f():\n  from app import Base as B\n  B().$0", "Member: save() | exhaustive");
}

#[test]
fn members_of_an_uncertain_type_are_not_exhaustive() {
    let check_class =
        |class: &str| check(&[("a.py", &format!("{class}\n  a = 1\ndef f():\n  x = A()\n  x.a$0"))], "Member: a");
    check_class("class A(Unknown):");
    check_class("@enhanced\nclass A:");
    check_class("class A(metaclass=M):");
    check_class("class A:\n  def __getattr__(self, name): ...");
    check_class("class A:\n  def f(self): setattr(self, 'b', 1)");
    for body in [
        "x = p",
        "x = Item() if p else Cart()",
        "x = Item(); x.extra = 1",
        "x = Item()\n  if p: x = Item()",
        "x = Item(); isinstance(x, B)",
    ] {
        check_in_shop(&format!("def f(p: Item):\n  {body}\n  x.$0"), ITEM);
    }
    check_in_shop("def f():\n  x = Item()\n  g(lambda x: x.$0", ITEM);
}

#[test]
fn argument_position_lists_remaining_parameters() {
    let variables = "Local: c | Global: Cart Item f()";
    check_in_shop(
        "def f(c: Cart):\n  c.g()\n  c.add(1, $0",
        &format!("NextParameter: count | Parameter: gift | {variables}"),
    );
    check_in_shop(
        "def f(c: Cart):\n  c.g()\n  c.add(\n    count=g(1, 2),\n    $0\n  )",
        &format!("NextParameter: item | Parameter: gift | {variables}"),
    );
    check_in_shop("Item(pr$0", "Parameter: price");
    check(&[("a.py", "@dataclass\nclass P:\n  left: int\n  low: int\nP(1, l$0")], "NextParameter: low");
}

#[test]
fn variables_are_classified_by_role() {
    let source = "import os\ndef f(a):\n  b = a\n  $0\n  later = 1\n  return total + len(os.sep) + later";
    check(&[("a.py", source)], "Undefined: total | Unused: b | Local: a | Global: f() os");
}

#[test]
fn prefix_length_is_in_bytes() {
    let fixture = Fixture::new(&[("a.py", "x.né$0")]);
    let candidates = fixture.find_candidates(&mut fixture.create_resolver());
    assert_eq!((candidates.kind, candidates.prefix_len), (NamePosition::Member, 3));
}

#[test]
fn comments_and_strings_have_no_candidates() {
    for source in ["a = 1\n# $0", "a = 1\nb = '$0", "a = 1\n'''\n$0\n'''"] {
        check(&[("a.py", source)], "");
    }
}

#[test]
fn definitions_start_with_the_receiver() {
    let main = "from shop import *\ndef f(i: Item):\n  c = Cart()\n  g(c,\n    i.$0\n  )";
    let expected = r#"shop.py:1
class Item:
    def __init__(self, name: str, price=0): ...
    name = name
shop.py:9
class Cart(Base):
    def add(self, item: Item, count=1, *, gift=False) -> "Cart": ...
    @property
    def items(self) -> list[Item]: ...
shop.py:6
class Base:
    def save(self): ...
"#;
    assert_eq!(Fixture::new(&[("main.py", main), ("shop.py", SHOP)]).format_definitions(), expected.trim_end());
}
