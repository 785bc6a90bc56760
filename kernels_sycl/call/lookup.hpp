// The arguments of a lookup: `indices`, the `offsets` of their bags, and the tables that they name.
#pragma once

#include "array/bounds.hpp"
#include "call/rows.hpp"

namespace sa {

inline constexpr const char* kToCheckIndices = "to check the indices. Pass check=False.";
inline constexpr Index kFindings = sizeof(BoundsFindings) / sizeof(Index);

// In place of the call's results.
void give_findings(Call& call, const BoundsFindings& findings);
// Waits. It gives them if an index is below -1 or not below `rows`.
bool give_bad_index(Call& call, Indices indices, Index count, Index rows);

// These two are for `rows_per_table` and `batch_offsets`. The second goes by what can be known
// without the device, and gives -1 if there is none.
void require_shares(Index tables, const std::optional<Array>& batches, Index bags);
Index first_bad_table(Call& call, const Array& rows, const std::optional<Array>& batches,
                      Index bags);

class Lookup {
 public:
  // `are_bags` also reads `rows_per_table`, `batch_offsets` and `allow_trailing`.
  Lookup(Call& call, bool are_bags);

  // The tables have `rows` in all, or kMax if that is not known. If an index is bad, it gives the
  // findings and returns false.
  bool stage(Call& call, Index rows);

  const Array indices;
  Offsets offsets;
  Partition partition;
  Gather gather;

 private:
  [[noreturn]] void refuse_last_offset(Index last) const;

  const bool check_;
  const bool allow_trailing_;
  std::optional<Array> rows_;
  std::optional<Array> batches_;
};

}  // namespace sa
