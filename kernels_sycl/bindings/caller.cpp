// A call from Python. It lets go of the GIL once the place is settled, since dpctl's host tasks
// take it and a submission may wait for them; whatever then needs Python takes it back for a
// moment.
#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "bindings/bindings.hpp"

namespace sa {
namespace {

// Holds the GIL while it lives, if the call has let go of it.
class Gil {
 public:
  explicit Gil(PyThreadState*& released)
      : released_(released), thread_(std::exchange(released, nullptr)) {
    if (thread_) PyEval_RestoreThread(thread_);
  }
  ~Gil() {
    if (thread_) released_ = PyEval_SaveThread();
  }

 private:
  PyThreadState*& released_;
  PyThreadState* const thread_;
};

struct Elements {
  std::mutex mutex;
  std::map<std::string, const Element*, std::less<>> by_name;
};

Elements& elements() {
  static Elements& instance = *new Elements;
  return instance;
}

nb::handle handle_of(void* object) { return static_cast<PyObject*>(object); }
nb::handle handle_of(const Element& element) { return static_cast<const PyElement&>(element).self; }
std::byte* address_in(nb::handle number) {
  return reinterpret_cast<std::byte*>(nb::cast<std::uintptr_t>(number));
}

Shape shape_in(nb::handle object) {
  const auto tuple = nb::cast<nb::tuple>(object);
  Shape shape;
  for (const nb::handle number : tuple) {
    const auto* symbol = PyLong_Check(number.ptr()) ? nullptr : nb::cast<const PySymbol*>(number);
    shape.push_back({symbol ? symbol->value : nb::cast<Index>(number), symbol});
  }
  return shape;
}

nb::tuple layout_of(const Array& array) {
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(array.data), tuple_of(array.shape),
                        tuple_of(array.strides), handle_of(*array.element));
}

Value value_of(const char* name, PyObject* object) {
  using Type = Value::Type;
  if (object == Py_None) return {name, object, Type::kNone};
  if (PyBool_Check(object)) return {name, object, Type::kBool, object == Py_True};
  if (PyLong_Check(object)) {
    int beyond;
    const Index number = PyLong_AsLongLongAndOverflow(object, &beyond);
    return {name, object, Type::kInteger,
            beyond > 0   ? kMax<Index>
            : beyond < 0 ? kMin<Index>
                         : number,
            beyond != 0};
  }
  if (PyFloat_Check(object))
    return {.name = name, .object = object, .type = Type::kReal, .real = PyFloat_AS_DOUBLE(object)};
  if (PyUnicode_Check(object)) {
    Py_ssize_t size;
    const char* characters = PyUnicode_AsUTF8AndSize(object, &size);
    if (!characters) throw nb::python_error();
    return {name, object, Type::kText, 0, false, {characters, static_cast<std::size_t>(size)}};
  }
  if (PyTuple_Check(object)) return {name, object, Type::kTuple, PyTuple_GET_SIZE(object)};
  if (PyList_Check(object)) return {name, object, Type::kList, PyList_GET_SIZE(object)};
  if (std::string_view(Py_TYPE(object)->tp_name).starts_with("numpy.bool")) {
    return {name, object, Type::kBool, PyObject_IsTrue(object)};
  }
  if (!nb::isinstance<PySymbol>(object)) return {name, object, Type::kOther};
  const auto* symbol = nb::inst_ptr<PySymbol>(object);
  return {.name = name,
          .object = object,
          .type = Type::kInteger,
          .integer = symbol->value,
          .symbol = symbol};
}

class PythonCaller : public Caller {
 public:
  PythonCaller(nb::handle helpers, nb::handle arguments, nb::handle describe)
      : helpers_(helpers), arguments_(arguments), describe_(describe) {
    kept_.reserve(kUsualArrays);
    parts_.reserve(kUsualArrays);
  }

  Value argument(const char* name) override {
    const Gil gil(thread_);
    PyObject* found = PyDict_GetItemWithError(arguments_.ptr(), interned(name).ptr());
    if (!found) throw TypeError("missing a required argument: '", name, "'");
    return value_of(name, found);
  }

  Value item(const Value& sequence, int nth, const char* name) override {
    const Gil gil(thread_);
    return value_of(name, keep(checked(PySequence_GetItem(handle_of(sequence.object).ptr(), nth))));
  }

  Value as_integer(const Value& value) override {
    const Gil gil(thread_);
    PyObject* number = PyNumber_Index(handle_of(value.object).ptr());
    if (!number && PyErr_ExceptionMatches(PyExc_TypeError)) {
      PyErr_Clear();
      return value;
    }
    // An exact int, since a bool is its own index.
    return value_of(value.name, keep(checked(PyNumber_Long(checked(number).ptr()))));
  }

  std::string repr(const Value& value) override {
    const Gil gil(thread_);
    return nb::repr(handle_of(value.object)).c_str();
  }

  std::string type_name(const Value& value) override {
    const Gil gil(thread_);
    return nb::str(handle_of(value.object).type().attr("__name__")).c_str();
  }

  const Element& element(const char* name) override {
    const std::lock_guard lock(elements().mutex);
    return *elements().by_name.at(name);
  }

  const Element& element(const Value& dtype) override {
    const Gil gil(thread_);
    return nb::cast<const PyElement&>(
        help("parse_element", interned(dtype.name), handle_of(dtype.object)));
  }

  u64 bits_of(const Value& number, const Element& element) override {
    const Gil gil(thread_);
    return nb::cast<u64>(
        help("bits_of", interned(number.name), handle_of(number.object), handle_of(element)));
  }

  // It unpacks a sycl_algos._arrays.place.Description.
  Array describe(const Value& given, Use use) override {
    const Gil gil(thread_);
    const auto found = nb::cast<nb::tuple>(
        describe_(interned(given.name), handle_of(given.object), use != Use::kRead));
    Array array{.name = given.name,
                .object = given.object,
                .data = address_in(found[1]),
                .shape = shape_in(found[2]),
                .element = &nb::cast<const PyElement&>(found[4]),
                .on_host = nb::cast<bool>(found[6]),
                .writable = nb::cast<bool>(found[5])};
    array.strides =
        found[3].is_none() ? array.shape.strides(array.element->bytes) : shape_in(found[3]);
    (array.on_host ? kept_ : held_.arrays).push_back(found[0]);
    if (!found[7].is_none()) homes_.push_back({given.name, found[7], use != Use::kWritten});
    return array;
  }

  void hold(Held memory) override { held_.memory.push_back(std::move(memory)); }

  bool share_memory(const Array& a, const Array& b) override {
    const Gil gil(thread_);
    return nb::cast<bool>(help("share_memory", layout_of(a), layout_of(b)));
  }

  void copy_on_host(const Array& to, const Array& from, bool only_changes) override {
    const Gil gil(thread_);
    help("copy_on_host", layout_of(to), layout_of(from), only_changes);
  }

  Place settle() override {
    passage_.emplace();
    place_object_ = choose_place();
    const auto& place = nb::cast<const PyPlace&>(place_object_);
    Chain& chain = *place.chain;
    require_alive(chain);
    if (place.has_scope) {
      nb::object scope = place_object_.attr(interned("scope"))();
      scope.attr("__enter__")();
      scope_ = std::move(scope);
    }
    if (!is_borrowed(chain)) order_ = place_object_.attr(interned("order"))();
    place_ = &place;
    if (order_ && !order_.is_none()) order_after_pending(chain, order_);
    if (holds_anything() && !is_capturing()) release_finished();
    const bool is_unordered = order_.is_none();
    thread_ = PyEval_SaveThread();
    if (is_unordered) wait_for_queue(chain);
    return {&chain, place.on_host, place.addresses_host};
  }

  bool is_capturing() override {
    if (!is_borrowed(*place_->chain)) return false;
    const Gil gil(thread_);
    return nb::cast<bool>(place_object_.attr(interned("is_capturing"))());
  }

  Array make(const Shape& shape, const Element& element) override {
    Array array = Array::dense(nullptr, shape, element, place_->on_host);
    if (const auto& pooling = place_->pooling) {
      Memory block = allocate(*place_->chain, std::max(array.bytes(), element.bytes), pooling->usm);
      array.data = block.get();
      const Gil gil(thread_);
      array.object = keep(pooled_array(*pooling, handle_of(element), shape, std::move(block)));
      return array;
    }
    const Gil gil(thread_);
    const auto made = nb::cast<nb::tuple>(place_object_.attr(interned("make"))(
        tuple_of(shape), tuple_of(shape.strides(1)), handle_of(element)));
    array.data = address_in(made[1]);
    array.object = keep(made[0]);
    return array;
  }

  Value draw(const Value& generator, const Shape& shape) override {
    const Gil gil(thread_);
    const nb::object draw = place_object_.attr(interned("draw"));
    return value_of(generator.name, keep(draw(handle_of(generator.object), tuple_of(shape))));
  }

  Memory lend(std::size_t bytes) override {
    const Gil gil(thread_);
    const auto lent = nb::cast<nb::tuple>(place_object_.attr(interned("allocate"))(bytes));
    std::byte* data = address_in(lent[1]);
    return {data, [this, owner = nb::object(lent[0]).release()](std::byte*) {
              const Gil gil(thread_);
              owner.dec_ref();
            }};
  }

  void give(void* array) override { parts_.push_back({array, {}}); }
  void give_number(Index number) override { parts_.push_back({nullptr, number}); }

  // Whether or not the call failed: its steps are done, or all that they use is held until they
  // are. No Python code runs before that is so, which leaves Ctrl-C nowhere to land.
  void finish() {
    const bool submitted = thread_;
    if (submitted) PyEval_RestoreThread(std::exchange(thread_, nullptr));
    if (submitted && !is_borrowed(*place_->chain)) finish_on_shared(*place_->chain);
    if (scope_) scope_.attr("__exit__")(nb::none(), nb::none(), nb::none());
  }

  nb::tuple results() const {
    const nb::object all = checked(PyTuple_New(parts_.size()));
    for (Py_ssize_t nth = 0; const auto& [array, number] : parts_) {
      nb::object part =
          number ? nb::int_(*number) : nb::borrow(array ? handle_of(array) : nb::none());
      PyTuple_SET_ITEM(all.ptr(), nth++, part.release().ptr());
    }
    return nb::borrow<nb::tuple>(all);
  }

 private:
  static constexpr int kUsualArrays = 8;

  struct Home {
    const char* name;
    nb::object place;
    bool is_input;
  };

  // Let go under the GIL only.
  struct Used {
    std::vector<nb::object> arrays;
    std::vector<Held> memory;
  };

  template <class... Arguments>
  nb::object help(const char* function, Arguments&&... arguments) const {
    return helpers_.attr(interned(function))(std::forward<Arguments>(arguments)...);
  }

  PyObject* keep(nb::object object) { return kept_.emplace_back(std::move(object)).ptr(); }

  nb::object choose_place() {
    const Value device = argument("device"), queue = argument("sycl_queue");
    // Host arrays go wherever the others are.
    const auto agrees = [&](const Home& home) {
      return home.place.is(homes_[0].place) || !nb::isinstance<PyPlace>(home.place);
    };
    if (!device && !queue && !homes_.empty() && homes_[0].is_input &&
        std::ranges::all_of(homes_, agrees) && nb::isinstance<PyPlace>(homes_[0].place)) {
      return homes_[0].place;
    }
    nb::list homes;
    for (const Home& home : homes_)
      homes.append(nb::make_tuple(home.name, home.place, home.is_input));
    return help("settle", homes, handle_of(device.object), handle_of(queue.object));
  }

  void finish_on_shared(Chain& chain) {
    const bool waits = place_->on_host || order_.is_none();
    bool overdue = false;
    if (!waits) {
      overdue = sa::hold(chain, std::make_shared<Used>(std::move(held_)));
      publish_last_step(chain, order_);
    }
    {
      const nb::gil_scoped_release released;
      if (waits) wait(chain);
      if (overdue) wait_for_oldest(chain);
      trim_pool(chain);
    }
    if (waits) release_finished();
  }

  // Reading an argument may run the user's code, for any time, so that comes before.
  std::optional<Passage> passage_;
  const nb::handle helpers_;
  const nb::handle arguments_;
  const nb::handle describe_;
  std::vector<nb::object> kept_;  // until the call returns
  Used held_;
  std::vector<Home> homes_;
  std::vector<std::pair<void*, std::optional<Index>>> parts_;
  nb::object place_object_;
  const PyPlace* place_ = nullptr;
  nb::object scope_;
  nb::object order_;  // None if dpctl keeps no order
  PyThreadState* thread_ = nullptr;
};

struct Previewer final : PythonCaller {
  struct Started {};

  using PythonCaller::PythonCaller;
  Place settle() override { throw Started{}; }
};

}  // namespace

const Symbol* PySymbol::combine(Size a, char operation, Size b) const {
  const nb::object first = object_of(a), second = object_of(b);
  return &derived.emplace_back(0, operation == '+' ? first + second : first * second);
}

nb::handle interned(const char* literal) {
  static auto& known = *new std::unordered_map<const char*, PyObject*>;
  PyObject*& name = known[literal];
  if (!name) name = checked(PyUnicode_InternFromString(literal)).release().ptr();
  return name;
}

void register_element(const PyElement& element) {
  const std::lock_guard lock(elements().mutex);
  elements().by_name.emplace(element.name, &element);
}

nb::tuple run(const Operation& operation, nb::handle helpers, nb::handle arguments,
              nb::handle describe) {
  PythonCaller caller(helpers, arguments, describe);
  std::exception_ptr failure;
  try {
    Call call(caller);
    operation.run(call);
    call.deliver();
  } catch (...) {
    // Python's unwinding of a daemon thread is no C++ exception.
    if (!(failure = std::current_exception())) sleep_for_ever();
  }
  caller.finish();
  if (failure) std::rethrow_exception(failure);
  return caller.results();
}

nb::tuple preview(const Operation& operation, nb::handle helpers, nb::handle arguments,
                  nb::handle describe) {
  Previewer caller(helpers, arguments, describe);
  Call call(caller);
  try {
    operation.run(call);
  } catch (Previewer::Started) {
  }
  nb::list results;
  for (const auto& [shape, element, target, is_in_place, work] : call.results()) {
    if (!element) {
      results.append(nb::none());
      continue;
    }
    results.append(nb::make_tuple(tuple_of(shape),
                                  element == &Call::kWidestReal ? nb::none() : handle_of(*element),
                                  target ? handle_of(target->object) : nb::none()));
  }
  return nb::make_tuple(call.waits(), results);
}

}  // namespace sa
