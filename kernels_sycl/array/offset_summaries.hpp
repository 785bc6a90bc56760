#pragma once

#include "group/offsets.hpp"

namespace sa {

struct OffsetSummaries {
  OffsetChunks chunks;
  const OffsetSummary* data;
};

OffsetChunks chunk_offsets(const Stream& stream, Index count);
OffsetSummaries summarise(Stream& stream, Indices offsets, Index count, Index limit);

}  // namespace sa
