#pragma once

#include "group/offsets.hpp"

namespace sa {

// What a kernel needs to learn whether offsets are in order.
struct OffsetSurvey {
  Indices offsets;
  Index limit;
  OffsetChunks chunks;
  const OffsetSummary* summaries;  // null if the offsets are so few that each group reads all
  int group_size;

  // As `surroundings`, for the chunk that has the group's number.
  template <class Group>
  SA_INLINE OffsetSummary around(const Group& group) const {
    if (summaries) return surroundings(group, summaries, chunks.count, group.id());
    OffsetSummary all = summarise_offsets(group, offsets, chunks.range(0), limit);
    all.largest = 0;
    return all;
  }
};

OffsetChunks chunk_offsets(const Launcher& launcher, Index count);
// For a kernel whose items must take `tasks` more.
OffsetSurvey survey(Launcher& launcher, Indices offsets, Index count, Index limit, Index tasks = 0);

}  // namespace sa
