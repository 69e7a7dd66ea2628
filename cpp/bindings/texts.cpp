// Numbers the distinct texts of a column. Keys are mostly short, and the libraries' general ways
// take longer than a whole fit, so a text of up to 16 bytes is compared as two words.
#include <pybind11/stl.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "arrow_stream.hpp"
#include "module.hpp"
#include "views.hpp"

namespace gramfit::bindings {
namespace {

using std::size_t;

template <class T>
T read_as(const char* at) {
  T value;
  std::memcpy(static_cast<void*>(&value), at, sizeof(T));
  return value;
}

using Code = std::int32_t;

class TextNumbers {
 public:
  explicit TextNumbers(size_t rows) : codes_(static_cast<py::ssize_t>(rows)) {}

  /// Calls `text_of(i, text)` for `count` rows, which returns false for a row that has none. The
  /// texts must stay where they are.
  template <class TextOf>
  void add(size_t count, TextOf text_of) {
    Code* codes = codes_.mutable_data() + rows_;
    for (size_t i = 0; i < count; ++i) {
      std::string_view text;
      codes[i] = text_of(i, text) ? number_of(text, rows_ + i) : -1;
    }
    rows_ += count;
  }

  /// Each row's number in the texts' order or -1, those texts, and the first row of each.
  py::tuple result() {
    std::vector<size_t> order(texts_.size());
    std::iota(order.begin(), order.end(), size_t{0});
    std::ranges::sort(order, {}, [&](size_t number) { return texts_[number].text; });
    std::vector<Code> places(1 + order.size(), -1);
    py::list texts(order.size());
    Integers rows(static_cast<py::ssize_t>(order.size()));
    for (size_t place = 0; place < order.size(); ++place) {
      places[1 + order[place]] = static_cast<Code>(place);
      texts[place] = py::str(texts_[order[place]].text);
      rows.mutable_data()[place] = static_cast<std::int64_t>(texts_[order[place]].row);
    }
    for (Code& code : std::span(codes_.mutable_data(), rows_))
      code = places[static_cast<size_t>(code) + 1];
    return py::make_tuple(codes_, texts, rows);
  }

 private:
  /// A short text's bytes, or a long one's hash.
  struct Entry {
    std::uint64_t front = 0, back = 0;
    size_t size = 0;
    Code number = -1;
  };
  struct Found {
    std::string_view text;
    size_t row;
  };
  static constexpr size_t longest_short = 16, first_size = 1 << 8, places_per_text = 4;

  static Entry entry_of(std::string_view text) {
    const char *at = text.data(), *end = at + text.size();
    const size_t size = text.size();
    if (size > longest_short) return {std::hash<std::string_view>()(text), 0, size};
    if (size >= 8) return {read_as<std::uint64_t>(at), read_as<std::uint64_t>(end - 8), size};
    if (size >= 4) return {read_as<std::uint32_t>(at), read_as<std::uint32_t>(end - 4), size};
    if (size >= 2) return {read_as<std::uint16_t>(at), read_as<std::uint16_t>(end - 2), size};
    return {size == 1 ? read_as<std::uint8_t>(at) : 0U, 0, size};
  }

  size_t first_place(const Entry& key) const {
    const std::uint64_t mixed = (key.front + key.size) * 0x9e3779b97f4a7c15U + key.back;
    return ((mixed ^ (mixed >> 32U)) * 0xbf58476d1ce4e5b9U) >> shift_;
  }

  Code number_of(std::string_view text, size_t row) {
    Entry key = entry_of(text);
    for (size_t place = first_place(key);; place = (place + 1) & (table_.size() - 1)) {
      const Entry& entry = table_[place];
      if (entry.number < 0) return insert(key, place, {text, row});
      if (entry.front == key.front && entry.back == key.back && entry.size == key.size &&
          (key.size <= longest_short || texts_[static_cast<size_t>(entry.number)].text == text))
        return entry.number;
    }
  }

  [[gnu::noinline]] Code insert(Entry key, size_t place, Found found) {
    if (texts_.size() == INT32_MAX) throw Error("a column has over 2 billion distinct texts");
    key.number = static_cast<Code>(texts_.size());
    table_[place] = key;
    texts_.push_back(found);
    if (places_per_text * texts_.size() <= table_.size()) return key.number;
    --shift_;
    for (const Entry& entry : std::exchange(table_, std::vector<Entry>(2 * table_.size()))) {
      if (entry.number < 0) continue;
      for (place = first_place(entry); table_[place].number >= 0;)
        place = (place + 1) & (table_.size() - 1);
      table_[place] = entry;
    }
    return key.number;
  }

  py::array_t<Code> codes_;
  size_t rows_ = 0;
  std::vector<Entry> table_ = std::vector<Entry>(first_size);
  unsigned shift_ = 64 - std::countr_zero(first_size);
  std::vector<Found> texts_;
};

/// `text_at(i)` gives value i of the array's buffers.
template <class TextAt>
void add_chunk(TextNumbers& numbers, const ArrowArray& array, TextAt text_at) {
  const auto* valid = array.null_count == 0 ? nullptr : static_cast<const char*>(array.buffers[0]);
  numbers.add(static_cast<size_t>(array.length), [&](size_t i, std::string_view& text) {
    i += static_cast<size_t>(array.offset);
    if (valid && (read_as<std::uint8_t>(valid + i / 8) >> (i % 8)) % 2 == 0) return false;
    text = text_at(i);
    return true;
  });
}

template <class Offset>
void add_joined(TextNumbers& numbers, const ArrowArray& array) {
  const auto *offsets = static_cast<const char*>(array.buffers[1]),
             *bytes = static_cast<const char*>(array.buffers[2]);
  add_chunk(numbers, array, [=](size_t i) {
    const char* at = offsets + i * sizeof(Offset);
    return std::string_view(bytes + read_as<Offset>(at),
                            bytes + read_as<Offset>(at + sizeof(Offset)));
  });
}

/// A view is 16 bytes: a size, and the text itself, or its start, a buffer and an offset.
void add_views(TextNumbers& numbers, const ArrowArray& array) {
  add_chunk(numbers, array, [&](size_t i) {
    const char* view = static_cast<const char*>(array.buffers[1]) + 16 * i;
    const size_t size = read_as<std::uint32_t>(view);
    if (size <= 12) return std::string_view(view + 4, size);
    const auto* bytes =
        static_cast<const char*>(array.buffers[2 + read_as<std::uint32_t>(view + 8)]);
    return std::string_view(bytes + read_as<std::uint32_t>(view + 12), size);
  });
}

py::object number_arrow_texts(py::handle column) {
  ArrowChunks chunks;
  chunks.open(column);
  const std::string_view format = chunks.schema.format;
  if (format != "u" && format != "U" && format != "vu") return py::none();
  chunks.read_arrays();
  size_t rows = 0;
  for (const ArrowArray& array : chunks.arrays) rows += static_cast<size_t>(array.length);
  TextNumbers numbers(rows);
  for (const ArrowArray& array : chunks.arrays) {
    if (array.length == 0) continue;
    (format == "u"   ? add_joined<std::int32_t>
     : format == "U" ? add_joined<std::int64_t>
                     : add_views)(numbers, array);
  }
  return numbers.result();
}

/// None unless each item is a `str`, `None`, NaN or `gap`.
py::object number_objects(const py::array& given, py::handle gap) {
  if (given.ndim() != 1 || given.dtype().kind() != 'O') return py::none();
#ifdef Py_GIL_DISABLED
  // The texts are borrowed until the end, and another thread could free one by replacing its item.
  const py::array items = given.attr("copy")();
#else
  const py::array& items = given;
#endif
  const auto* first = static_cast<const char*>(items.data());
  const py::ssize_t stride = items.strides(0);
  bool all_text = true;
  TextNumbers numbers(static_cast<size_t>(items.size()));
  numbers.add(static_cast<size_t>(items.size()), [&](size_t i, std::string_view& text) {
    auto* item = read_as<PyObject*>(first + static_cast<py::ssize_t>(i) * stride);
    if (!all_text || !item) return false;
    if (!PyUnicode_CheckExact(item)) {
      all_text = item == Py_None || item == gap.ptr() ||
                 (PyFloat_Check(item) && std::isnan(PyFloat_AS_DOUBLE(item)));
      return false;
    }
    Py_ssize_t size = PyUnicode_GET_LENGTH(item);
    const char* bytes = PyUnicode_IS_ASCII(item) ? static_cast<const char*>(PyUnicode_DATA(item))
                                                 : PyUnicode_AsUTF8AndSize(item, &size);
    if (!bytes) {  // It has half of a surrogate pair.
      PyErr_Clear();
      return all_text = false;
    }
    text = {bytes, static_cast<size_t>(size)};
    return true;
  });
  return all_text ? py::object(numbers.result()) : py::none();
}

}  // namespace

void bind_texts(py::module_& module) {
  module.def("number_arrow_texts", number_arrow_texts);
  module.def("number_objects", number_objects);
}

}  // namespace gramfit::bindings
