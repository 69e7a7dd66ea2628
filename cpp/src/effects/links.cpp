#include "effects/links.hpp"

#include <algorithm>
#include <optional>

#include "input/grouping.hpp"
#include "support/memory.hpp"

namespace gramfit::detail {
namespace {

/// A full table of pairs of levels is quicker than sorting, up to so many cells for each row.
constexpr size_t most_cells_per_row = 2;

/// Writes a piece, level by level.
class PieceWriter {
 public:
  PieceWriter(Links::Piece& piece, size_t most) : piece_(piece) {
    values = piece.memory.reserve(most + most / 2 + piece.levels + 2);
    starts_ = reinterpret_cast<size_t*>(values + most);
    slots = reinterpret_cast<std::uint32_t*>(starts_ + piece.levels + 1);
    starts_[0] = 0;
    piece.entries = {starts_, slots, values, piece.levels};
  }

  void end_level(size_t level, size_t entries) { starts_[level - piece_.first + 1] = entries; }

  double* values;
  std::uint32_t* slots;

 private:
  Links::Piece& piece_;
  size_t* starts_;
};

/// `bounds` has the position of each level's first row, in the rows' `order` if that is given.
void from_sorted(const Factors& factors, size_t factor, const size_t* bounds, const size_t* order,
                 Links::Piece& piece) {
  const size_t end = piece.first + piece.levels, base = factors.offset(1);
  PieceWriter out(piece, (bounds[end] - bounds[piece.first]) * (factors.size() - factor - 1));
  const double* weights = factors.weights();
  // One past where each slot was last written.
  std::vector<size_t> places(factors.offset(factors.size()) - base);
  size_t count = 0;
  for (size_t level = piece.first; level < end; ++level) {
    const size_t start = count;
    for (size_t f = factor + 1; f < factors.size(); ++f) {
      const std::uint32_t* codes = factors[f].codes();
      const auto offset = static_cast<std::uint32_t>(factors.offset(f) - base);
      for (size_t at = bounds[level], stop = bounds[level + 1]; at < stop; ++at) {
        const size_t row = order ? order[at] : at;
        const double weight = weights ? weights[row] : 1;
        const std::uint32_t slot = offset + codes[row];
        if (size_t& place = places[slot]; place > start) {
          out.values[place - 1] += weight;
        } else if (weight > 0) {
          out.slots[count] = slot;
          out.values[count] = weight;
          place = ++count;
        }
      }
    }
    out.end_level(level, count);
  }
}

/// Each later factor has a table of its own, with a line for each level of this one.
std::vector<Buffer> full_tables(const Factors& factors, size_t factor, Workers& workers) {
  std::vector<Buffer> tables(factors.size() - factor - 1);
  workers.run(tables.size(), [&](size_t task, size_t) {
    const KeySlots& later = factors[factor + 1 + task];
    const size_t width = later.size(), size = factors[factor].size() * width;
    double* cells = tables[task].reserve(size);
    std::fill_n(cells, size, 0.0);
    const std::uint32_t *own = factors[factor].codes(), *codes = later.codes();
    const double* weights = factors.weights();
    for (size_t row = 0, rows = factors.rows(); row < rows; ++row)
      cells[own[row] * width + codes[row]] += weights ? weights[row] : 1;
  });
  return tables;
}

void from_tables(const Factors& factors, size_t factor, const std::vector<Buffer>& tables,
                 Links::Piece& piece) {
  PieceWriter out(piece,
                  piece.levels * (factors.offset(factors.size()) - factors.offset(factor + 1)));
  size_t count = 0;
  for (size_t level = piece.first; level < piece.first + piece.levels; ++level) {
    for (size_t f = factor + 1; f < factors.size(); ++f) {
      const size_t width = factors[f].size(), offset = factors.offset(f) - factors.offset(1);
      const double* cells = tables[f - factor - 1].data() + level * width;
      for (size_t j = 0; j < width; ++j) {
        out.slots[count] = static_cast<std::uint32_t>(offset + j);
        out.values[count] = cells[j];
        count += cells[j] > 0 ? 1U : 0U;
      }
    }
    out.end_level(level, count);
  }
}

}  // namespace

Links::Links(const Factors& factors, size_t factor, size_t pieces, Workers& workers)
    : pieces_(pieces) {
  const KeySlots& own = factors[factor];
  const size_t n = factors.rows(),
               later = factors.offset(factors.size()) - factors.offset(factor + 1);
  const bool full = own.size() <= most_cells_per_row * n / later && !(own.sorted() && factor == 0);
  const std::vector<Buffer> tables =
      full ? full_tables(factors, factor, workers) : std::vector<Buffer>();
  std::optional<Grouping> grouping;
  if (!full) grouping.emplace(own, workers);
  const auto first_level = [&](size_t piece) {
    if (full) return own.size() * piece / pieces;
    const std::vector<size_t>& bounds = grouping->starts;
    return static_cast<size_t>(std::ranges::lower_bound(bounds, n * piece / pieces) -
                               bounds.begin());
  };
  workers.run(pieces, [&](size_t index, size_t) {
    Piece& piece = pieces_[index];
    piece.first = first_level(index);
    piece.levels = first_level(index + 1) - piece.first;
    full ? from_tables(factors, factor, tables, piece)
         : from_sorted(factors, factor, grouping->starts.data(), grouping->order(), piece);
  });
}

size_t Links::entries() const {
  size_t total = 0;
  for (const Piece& piece : pieces_) total += piece.entries.starts[piece.levels];
  return total;
}

}  // namespace gramfit::detail
