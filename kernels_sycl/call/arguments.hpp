// A call's arguments, by name and checked.
#pragma once

#include <optional>
#include <span>

#include "call/caller.hpp"

namespace sa {

template <class T>
struct Option {
  std::string_view name;
  T value;
};

class Arguments {
 public:
  explicit Arguments(Caller& caller) : caller(caller) {}

  Value value(const char* name) const { return caller.argument(name); }
  bool flag(const char* name) const { return flag(value(name)); }
  bool flag(const Value& given) const;
  Value integer(const char* name) const;
  // Counted from the front.
  int axis(int rank) const;

  template <class T>
  T choice(const char* name, std::initializer_list<Option<T>> options) const {
    return choice<T>(value(name), options);
  }

  template <class T>
  T choice(const Value& given, std::span<const Option<T>> options) const {
    for (const Option<T>& option : options) {
      if (given.type == Value::Type::kText && given.text == option.name) return option.value;
    }
    std::string names;
    for (const Option<T>& option : options)
      names += text(names.empty() ? "'" : ", '", option.name, "'");
    throw ValueError(given.name, " must be one of ", names, ", not ", caller.repr(given));
  }

  // int32 or int64.
  const Element& index_element(const char* name) const;
  // The argument `index_dtype`, which must hold the positions of so many rows.
  const Element& index_element_for(Index rows) const;

  Array array(const char* name) const { return caller.describe(value(name), Use::kRead); }
  // Of any integer dtype. `integers` is also 1-D.
  Array any_integers(const char* name, Use use = Use::kRead) const {
    return any_integers(value(name), use);
  }
  Array any_integers(const Value& given, Use use = Use::kRead) const;
  Array integers(const char* name, Use use = Use::kRead) const;
  Array offsets(const char* parts, Use use = Use::kRead) const;

  // `out`, as one array or as a tuple of which any may be missing.
  using Out = std::optional<Array>;
  Out out() const { return written(value("out"), Use::kWritten); }
  std::vector<Out> outs(int count) const;
  // An array that is read, and written in place.
  Out updated(const char* name) const { return written(value(name), Use::kUpdated); }

  bool overlap(const Array& a, const Array& b) const;

  Caller& caller;

 private:
  Out written(const Value& given, Use use) const;
  void require_writable(const Array& array) const;
};

// Throws unless it is bool, an integer or a float that the kernels know.
void require_real(const Array& array);
// Those, bfloat16 and times: what has a place in the one order.
void require_ordered(const Array& array);

inline Index highest_index(const Element& element) {
  return element.bytes == 8 ? kMax<Index> : kMax<std::int32_t>;
}

}  // namespace sa
