use super::fixture::{Fixture, check};

const SHOP: &str = "
namespace shop {
struct Item { int price = 0; };
enum class Size { Small, Large };
struct Base { void save(); };
class SHOP_API Cart : public Base {
 public:
  Cart(int capacity);
  // Adds.
  Item& add(const Item& item, int count = 1) { return items_[0]; }
 private:
  std::vector<Item> items_;
};
using Ptr = std::shared_ptr<Cart>;
}";
const ITEM: &str = "Member: price | exhaustive";
const CART: &str = "Member: Cart() add() | Inherited: save() | Private: items_ | exhaustive";

#[track_caller]
fn check_in_shop(source: &str, expected: &str) {
    let source = format!("#include \"all.h\"\n{source}");
    check(
        &[("src/main.cpp", &source), ("src/all.h", "#include <shop/cart.h>"), ("include/shop/cart.h", SHOP)],
        expected,
    );
}

#[test]
fn members_come_from_the_declared_type() {
    check_in_shop("void f(const shop::Cart* c) {\n  if (c->$0", CART);
    check_in_shop("using namespace shop;\nvoid f(Cart c) {\n  { Item c;\n  c.$0\n  }\n}", ITEM);
    check_in_shop("void f() {\n  using shop::Ptr;\n  Ptr p;\n  (*p).$0\n}", CART);
    check_in_shop(
        "void f() {\n  auto c = std::make_unique<shop::Cart>(1);\n  g([&] {\n    c->add(i).$0\n  });\n}",
        ITEM,
    );
    check_in_shop("void f(void* p) {\n  static_cast<shop::Item*>(p)->$0\n}", ITEM);
}

#[test]
fn classes_enums_and_namespaces_list_their_members() {
    check(&[("a.cpp", "struct A { int a; };\nMY_API A* make(int n);\nauto a = make(1)->$0")], "Member: a | exhaustive");
    check_in_shop("auto s = shop::Size::$0", "Member: Large Small | exhaustive");
    check_in_shop("void f() {\n  shop::C$0", "Member: Cart()");
}

#[test]
fn out_of_line_method_sees_class_members() {
    check_in_shop("void shop::Cart::f() {\n  for (auto& i : items_)\n    i.$0\n}", ITEM);
    check_in_shop("namespace shop {\nvoid Cart::f(int idle) {\n  i$0\n}\n}", "Unused: idle | Member: items_");
    check_in_shop("void shop::Cart::f() {\n  while (this->s$0\n    g();\n  }\n}", "Inherited: save() | exhaustive");
}

#[test]
fn argument_position_lists_remaining_parameters() {
    check_in_shop("void f(shop::Cart x) {\n  x.add(g(1, 2),\n    c$0\n  );\n}", "NextParameter: count");
    check_in_shop("void f() {\n  shop::Cart x(c$0\n}", "NextParameter: capacity");
}

#[test]
fn members_of_an_uncertain_type_are_not_exhaustive() {
    let check_class = |class: &str| check(&[("a.cpp", &format!("{class}\nvoid f(A x) {{\n  x.$0\n}}"))], "Member: a");
    check_class("struct A : Unknown { int a; };");
    check_class("struct A { int a; FIELDS(b, c); };");
    check_class("struct A { int a; Q_OBJECT };");
    check_class("struct T {}; template <class T> struct A : T { int a; };");
    check_class("template <class T> struct A { int a; }; template <> struct A<int> { int b; };");
    check(&[("a.cpp", "struct T { int a; };\ntemplate <class T> void f(T x) {\n  x.$0\n}")], "");
    check_in_shop("void f(shop::Item i) {\n  for (auto& i : other) i.$0\n}", "Member: price");
}

#[test]
fn definitions_have_outlines_and_source_line_numbers() {
    let main = "#include \"cart.h\"\nvoid f(shop::Cart c) {\n  c.add($0\n}";
    let expected = "cart.h:9
Item& add(const Item& item, int count = 1);
cart.h:5
class Cart : public Base {
    Cart(int capacity);
    Item& add(const Item& item, int count = 1);
};
cart.h:4
struct Base {
    void save();
};
cart.h:2
struct Item {
    int price;
};
cart.h:3
enum class Size {
    Small,
    Large,
};";
    assert_eq!(Fixture::new(&[("main.cpp", main), ("cart.h", SHOP)]).format_definitions(), expected);
}
