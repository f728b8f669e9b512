#pragma once

namespace vmfit {

/// The value nearest to `no` of which `holds` is true, given that it is true of `yes`, false of `no`, and
/// changes once between them. Either may be the larger. `one` is the smallest step.
template <typename T, typename Predicate>
T bisect(T yes, T no, T one, const Predicate& holds) {
  while (yes - no > one || no - yes > one) {
    const T middle = yes + (no - yes) / 2;
    (holds(middle) ? yes : no) = middle;
  }
  return yes;
}

}  // namespace vmfit
