// All that a call needs of the language that makes it, and of the arrays' library.
#pragma once

#include <string_view>

#include "core/array.hpp"
#include "runtime/chain.hpp"

namespace sa {

// An argument. It lasts as long as the call.
struct Value {
  enum class Type { kNone, kBool, kInteger, kReal, kText, kTuple, kList, kOther };

  const char* name;
  void* object;
  Type type;
  Index integer = 0;       // a bool, an integer or the nearest int64 to it, or a sequence's length
  bool saturated = false;  // whether it is only the nearest
  std::string_view text = {};
  double real = 0;
  const Symbol* symbol = nullptr;  // of an integer

  explicit operator bool() const { return type != Type::kNone; }
  Size size() const { return {integer, symbol}; }
  bool is_sequence() const { return type == Type::kTuple || type == Type::kList; }
};

enum class Use {
  kRead,
  kWritten,
  kUpdated,  // read, and written in place
};

// Where a call runs.
struct Place {
  Chain* chain;
  bool on_host;         // the results are host arrays, so the call waits
  bool addresses_host;  // and its kernels can use host arrays as they are
};

class Caller : public Lender {
 public:
  virtual Value argument(const char* name) = 0;
  virtual Value item(const Value& sequence, int nth, const char* name) = 0;
  // An integer, if the value can stand for one.
  virtual Value as_integer(const Value& value) = 0;
  virtual std::string repr(const Value& value) = 0;
  virtual std::string type_name(const Value& value) = 0;

  virtual const Element& element(const char* name) = 0;
  virtual const Element& element(const Value& dtype) = 0;
  // Throws unless the value is one that `element` can hold.
  virtual u64 bits_of(const Value& number, const Element& element) = 0;

  // The array, and its memory, are held for as long as the call's steps may use them.
  virtual Array describe(const Value& array, Use use) = 0;
  // The same for host memory of our own.
  virtual void hold(Held memory) = 0;
  // Exact, and slow.
  virtual bool share_memory(const Array& a, const Array& b) = 0;
  // Between host arrays of one shape, with any strides and byte orders.
  virtual void copy_on_host(const Array& to, const Array& from, bool only_changes) = 0;

  // From the arrays described so far, and the arguments `device` and `sycl_queue`. Whatever is
  // submitted from here on is ordered with the library's own work.
  virtual Place settle() = 0;
  // Whether steps are being recorded into a graph, instead of run.
  virtual bool is_capturing() = 0;
  // A new array of the library's, in C order.
  virtual Array make(const Shape& shape, const Element& element) = 0;

  // An array of numbers in [0, 1), from the library's kind of generator.
  virtual Value draw(const Value& generator, const Shape& shape) = 0;

  // The parts of the result, in order. A null array is None.
  virtual void give(void* array) = 0;
  virtual void give_number(Index number) = 0;

 protected:
  ~Caller() = default;
};

}  // namespace sa
