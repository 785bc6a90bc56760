#pragma once

#include <utility>

#include "core/errors.hpp"

namespace sa {

struct Size;

// A size that a tracer leaves open.
struct Symbol {
  virtual const Symbol* combine(Size a, char operation, Size b) const = 0;
};

// What a result's shape is made of, so that a tracer can follow it. `value` is then an example.
struct Size {
  Size(Index value = 0, const Symbol* symbol = nullptr) : value(value), symbol(symbol) {}

  friend Size operator+(Size a, Size b) { return {Index(u64(a.value) + b.value), a.with('+', b)}; }
  friend Size operator*(Size a, Size b) { return {Index(u64(a.value) * b.value), a.with('*', b)}; }

  const Symbol* with(char operation, Size b) const {
    return symbol || b.symbol ? (symbol ? symbol : b.symbol)->combine(*this, operation, b)
                              : nullptr;
  }

  Index value;
  const Symbol* symbol;
};

// A size for each axis. It is not a std::vector, whose allocations took a tenth of a small call.
class Shape {
 public:
  static constexpr int kMostAxes = 64;  // as in NumPy

  Shape() {}
  Shape(std::initializer_list<Size> sizes) {
    for (const Size size : sizes) push_back(size);
  }
  Shape(const Shape& other) { *this = other; }

  Shape& operator=(const Shape& other) {
    for (int axis = 0; axis < other.size_; ++axis)
      numbers_[axis] = other[axis], symbols_[axis] = other.symbols_[axis];
    size_ = other.size_;
    return *this;
  }

  int size() const { return size_; }
  const Index* begin() const { return numbers_; }
  const Index* end() const { return numbers_ + size_; }
  Index operator[](int axis) const { return numbers_[axis]; }
  Index& operator[](int axis) { return numbers_[axis]; }
  Size at(int axis) const { return {numbers_[axis], symbols_[axis]}; }
  bool operator==(const Shape& other) const { return std::ranges::equal(*this, other); }

  void push_back(Size size) {
    if (size_ == kMostAxes) throw ValueError("an array has more than ", kMostAxes, " axes");
    numbers_[size_] = size.value;
    symbols_[size_++] = size.symbol;
  }

  Size elements() const {
    Size count = 1;
    for (int axis = 0; axis < size_; ++axis) count = count * at(axis);
    return count;
  }
  Index product() const { return elements().value; }

  Shape with(int place, Size size) const {
    Shape longer;
    for (int axis = 0; axis <= size_; ++axis)
      longer.push_back(axis == place ? size : at(axis - (axis > place)));
    return longer;
  }

  Shape without(int place) const {
    Shape shorter;
    for (int axis = 1; axis < size_; ++axis) shorter.push_back(at(axis - (axis <= place)));
    return shorter;
  }

  Shape with_last(int axis) const { return without(axis).with(size_ - 1, at(axis)); }

  // Of an array in C order.
  Shape strides(Index item_bytes) const {
    Shape steps = *this;
    for (int axis = size_; axis-- > 0; item_bytes *= numbers_[axis]) steps[axis] = item_bytes;
    return steps;
  }

  // As Python writes a tuple.
  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    out << '(';
    for (const char* comma = ""; const Index size : shape)
      out << std::exchange(comma, ", ") << size;
    return out << (shape.size() == 1 ? ",)" : ")");
  }

 private:
  int size_ = 0;
  Index numbers_[kMostAxes];
  const Symbol* symbols_[kMostAxes];
};

}  // namespace sa
