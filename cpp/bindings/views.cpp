#include "views.hpp"

#include <bit>

#include "columns.hpp"

namespace gramfit::bindings {
namespace {

Type type_of_array(const py::dtype& dtype, const char* name) {
  const auto size = static_cast<unsigned>(dtype.itemsize());
  const auto sized = [&](Type first) {
    return static_cast<Type>(static_cast<int>(first) + std::countr_zero(size));
  };
  const char kind = dtype.kind();
  if (kind == 'f' && (size == 8 || size == 4)) return size == 8 ? Type::f64 : Type::f32;
  if (kind == 'i' && size <= 8) return sized(Type::i8);
  if (kind == 'u' && size <= 8) return sized(Type::u8);
  if (kind == 'b') return Type::boolean;
  throw py::type_error(std::string(name) + " has a dtype that cannot be read in place");
}

py::handle item(const py::tuple& tuple, py::ssize_t index) {
  if (index >= PyTuple_GET_SIZE(tuple.ptr())) throw py::index_error("the rows are incomplete");
  return PyTuple_GET_ITEM(tuple.ptr(), index);
}

Column only_column(const Matrix& matrix, const char* name) {
  if (matrix.cols() == 1) return matrix.column(0);
  throw Error(std::string(name) + " has " + std::to_string(matrix.cols()) +
              " columns, but this call takes one");
}

}  // namespace

Matrix matrix_of(py::handle object, const char* name, py::ssize_t skip) {
  if (!py::isinstance<py::array>(object)) return object.cast<const Columns&>().matrix();
  const auto array = py::reinterpret_borrow<py::array>(object);
  const py::ssize_t ndim = array.ndim() - skip;
  if (ndim != 1 && ndim != 2) {
    throw Error(std::string(name) + " has " + std::to_string(array.ndim()) +
                " dimensions but must have " + std::to_string(skip + 1) + " or " +
                std::to_string(skip + 2) + ", with a row for each observation");
  }
  const py::dtype dtype = array.dtype();
  Column first;
  first.data = array.data();
  first.size = static_cast<std::size_t>(array.shape()[skip]);
  first.stride = array.strides()[skip];
  first.type = type_of_array(dtype, name);
  first.swapped = dtype.byteorder() == '>';
  if (ndim == 1) return first;
  return {first, static_cast<std::size_t>(array.shape()[skip + 1]), array.strides()[skip + 1]};
}

Column column_of(py::handle object, const char* name, py::ssize_t skip) {
  return only_column(matrix_of(object, name, skip), name);
}

Inputs::Inputs(const py::tuple& given, bool intercept, py::ssize_t skip)
    : X(matrix_of(item(given, 0), "X", skip)),
      y(item(given, 1).is_none() ? Matrix(Column(), 0, 0) : matrix_of(item(given, 1), "y", skip)) {
  if (!item(given, 2).is_none()) options.weights = column_of(item(given, 2), "weights", skip);
  if (!item(given, 3).is_none()) options.counts = column_of(item(given, 3), "counts", skip);
  options.intercept = intercept;
  options.missing = item(given, 4).ptr() == Py_True ? Missing::drop : Missing::raise;
  options.threads = item(given, 5).cast<unsigned>();
  options.absorb = absorb = keys_of(item(given, 6));
}

std::vector<Keys> keys_of(py::handle arrays) {
  std::vector<Keys> keys;
  for (const py::handle array : py::reinterpret_borrow<py::object>(arrays).cast<py::tuple>()) {
    if (!Integers::check_(array)) throw py::type_error("keys must be contiguous int64");
    keys.push_back(span_of(py::reinterpret_borrow<Integers>(array)));
  }
  return keys;
}

Column Inputs::target() const { return only_column(y, "y"); }

py::array frozen(const double* data, py::array::ShapeContainer shape,
                 py::array::StridesContainer strides, py::handle owner) {
  return read_only({py::dtype::of<double>(), std::move(shape), std::move(strides), data, owner});
}

}  // namespace gramfit::bindings
