#pragma once

#include "group/offsets.hpp"

namespace sa {

struct OffsetSummaries {
  OffsetChunks chunks;
  const OffsetSummary* data;
};

OffsetChunks chunk_offsets(const Launcher& launcher, Index count);
OffsetSummaries summarise(Launcher& launcher, Indices offsets, Index count, Index limit);

}  // namespace sa
