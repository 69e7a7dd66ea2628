// What the steps of a pass cost, in the units of `least_shared_work`: multiply-adds of the plain
// pass. They decide only how a pass is cut into tasks, so a factor of two does no harm.
#pragma once

namespace gramfit::detail::work {

/// For each value: to pack it for the Gram pass, and to read it in a row pass, where there is no
/// multiplying for memory's latency to hide behind.
inline constexpr double packing = 12, reading = 16;
/// To read a value where it lies, and use it once.
inline constexpr double streaming = 16;
/// A product of the extended pass takes four operations, on twice as many units.
inline constexpr double extended_product = 2;
/// A term of a prediction that keeps its rounding error.
inline constexpr double compensated_term = 8;
/// A multiply-add in double-double.
inline constexpr double double_double_term = 16;
/// One step that is not in vectors, such as writing a value or testing it.
inline constexpr double scalar_step = 20;
/// A division, a root or a logarithm, with the steps around it.
inline constexpr double function = 100;

}  // namespace gramfit::detail::work
