#include "array/array.hpp"
#include "ops/groups/packing.hpp"
#include "ops/groups/tuning.hpp"
#include "ops/sort/sort.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

// Turns (words, rows) into one word that orders the rows as all those do, in a few launches. Each
// round ranks the rows by each word, and packs several words' ranks into one.
u64* fold_words(Launcher& launcher, u64* packed, Index words, Index rows) {
  const int bits = std::bit_width<u64>(rows), each = 64 / bits;
  u64* sorted = launcher.scratch<u64>(words * rows);
  u64* folded = launcher.scratch<u64>(ceil_div<Index>(words, each) * rows);
  for (; words > 1; words = ceil_div<Index>(words, each), std::swap(packed, folded)) {
    const Launcher::Phase phase(launcher);
    prepare_sort(launcher,
                 {packed, sorted, {}, Rows::uniform(words, rows), {{Kind::kUnsigned, 8}}, 0, 64})();
    for_each(launcher, "groups.fold", ceil_div<Index>(words, each) * rows, [=](Index at) {
      const Range mine = block_of(at / rows, each, words);
      u64 ranks = 0;
      for (Index word = mine.end; word-- > mine.begin;) {
        const u64 own = packed[word * rows + at % rows], *row = sorted + word * rows;
        // A search without branches, which a CPU would mispredict.
        u32 rank = 0;
        for (u32 left = rows; left > 1; left -= left / 2)
          rank += row[rank + left / 2 - 1] < own ? left / 2 : 0;
        ranks = ranks << bits | rank;
      }
      folded[at] = ranks;
    });
  }
  return packed;
}

// A stable sort by each word, the lowest first. With one word, `sorted` gets it in order.
void sort_words(Launcher& launcher, const Packing& packing, bool is_exact, Indices order,
                void* sorted) {
  const Index rows = packing.rows, words = packing.words();
  const Launcher::Phase phase(launcher);
  Indices moved = order;
  if (words > 1 && order.wide && rows <= kMax<std::int32_t>)
    moved = {launcher.scratch<int>(rows), false};
  // A sort of few rows costs little more than its launches, so it takes many words at once.
  const auto tuning = launcher.tuning<GroupsTuning>();
  Index step = std::min(words, kMostFolded / rows);
  if (step < tuning.fewest_folded || rows > tuning.most_folded_rows) step = 1;
  void* packed = launcher.scratch<std::byte>(step * rows * packing.dtype_of(0).bytes);
  for (Index word = 0; word < words; word += step) {
    const Launcher::Phase of_word(launcher);
    const Range some = block_of(word / step, step, words);
    const bool folds = some.size() > 1;
    const DType dtype = packing.dtype_of(word);
    packing.pack(launcher, some, word ? moved : Indices{}, {packed, dtype.bytes == 8});
    void* keys =
        folds ? fold_words(launcher, static_cast<u64*>(packed), some.size(), rows) : packed;
    SortRequest request =
        whole_sort(keys, word ? keys : sorted, dtype, rows,
                   {word ? moved.data : nullptr, moved.data, moved.bytes()}, packing.bits_in(word));
    // Only the device knows whether this word is needed, and closes the window if not.
    request.rows.windowed = word > 0 && !is_exact;
    request.rows.end.data = packing.lengths + word;
    prepare_sort(launcher, request)();
  }
  if (moved.data != order.data)
    saturate(launcher, order, {0, moved.data, {Kind::kSigned, 4}}, rows);
}

// An integer is read back from its word, which spares a read at a random place.
bool is_in_word(const Field& field) {
  return field.dtype.is_integer() || field.dtype.kind == Kind::kTime;
}

// It gives the order, unless the values could travel with the keys and nothing else needs it.
Indices sort_rows(Launcher& launcher, const Packing& packing, Grouped wanted, void* sorted) {
  const Index rows = packing.rows;
  auto [order, values] = wanted;
  if (!order.data && sorted && std::ranges::all_of(packing.known, is_in_word)) {
    const Launcher::Phase phase(launcher);
    void* packed = launcher.scratch<std::byte>(rows * packing.dtype_of(0).bytes);
    packing.pack(launcher, {0, 1}, {}, {packed, packing.dtype_of(0).bytes == 8});
    prepare_sort(launcher, whole_sort(packed, sorted, packing.dtype_of(0), rows, values,
                                      packing.bits_in(0)))();
    return {};
  }
  if (!order.data) {
    order.wide = rows > kMax<std::int32_t>;
    order.data = launcher.scratch<std::byte>(rows * order.bytes());
  }
  sort_words(launcher, packing, true, order, sorted);
  for_each(launcher, "groups.values", values.to ? rows : 0,
           [order = order, values = values](Index i) {
             store_bits(values.to, values.bytes, i, load_bits(values.from, values.bytes, order[i]));
           });
  return order;
}

// Bytes that change just where a group begins.
const u8* label_groups(Launcher& launcher, const Packing& packing, Indices order) {
  const Index rows = packing.rows, columns = packing.known.size();
  const Field* fields = packing.fields;
  u8* begins = launcher.scratch<u8>(rows);
  for_each(launcher, "groups.begins", rows, [=](Index i) {
    const Index row = order[i], before = order[std::max<Index>(i - 1, 0)];
    Index column = columns;
    while (column > 0 && fields[column - 1].image(row) == fields[column - 1].image(before))
      --column;
    begins[i] = column > 0;
  });
  const DType byte{Kind::kUnsigned, 1};
  u8* labels = launcher.scratch<u8>(rows);
  scan(launcher, {begins, byte, rows, 1, Operator::kSum, byte, labels}, {rows, 1}, false);
  return labels;
}

}  // namespace

void sort_with_values(Launcher& launcher, const void* keys, void* sorted_keys, DType dtype,
                      int bits, Index count, Reductions reductions) {
  // Narrow values travel with the keys. Others stay where they are, and are read through positions.
  Payload payload;
  bool by_position = false;
  for (const Reduction& each : reductions) {
    by_position |= finds_index(each.op);
    if (each.values && each.columns && (each.op != Operator::kCount || each.skipna))
      payload = {.from = each.values, .bytes = each.columns * each.dtype.bytes};
  }
  by_position |= payload.from && !payload.fits_a_word();
  if (by_position) payload = {.bytes = count > kMax<std::int32_t> ? 8 : 4};
  if (payload.bytes) payload.to = launcher.scratch<std::byte>(count * payload.bytes);
  for (Reduction& each : reductions) {
    if (by_position) {
      each.gather = {.indices = {payload.to, payload.bytes == 8}, .is_trusted = true};
    } else {
      each.values = payload.to;
    }
  }
  const Launcher::Phase phase(launcher);
  prepare_sort(launcher, whole_sort(keys, sorted_keys, dtype, count, payload, bits))();
}

void lexsort(Launcher& launcher, const KeyTable& keys, Indices order, bool may_wait) {
  if (keys.rows) sort_words(launcher, Packing(launcher, keys, may_wait), may_wait, order, nullptr);
}

void group(Launcher& launcher, const KeyTable& keys, Grouped wanted,
           const std::function<Groups(Index)>& make_room) {
  if (keys.rows == 0) {
    const Index zero = 0;
    return upload_by_value(launcher, make_room(0).offsets, &zero, sizeof(zero));
  }
  const Packing packing(launcher, keys, true);
  const bool is_one_word = packing.words() == 1;
  const DType dtype = is_one_word ? packing.dtype_of(0) : DType{Kind::kUnsigned, 1};
  void* sorted = is_one_word ? launcher.scratch<std::byte>(keys.rows * dtype.bytes) : nullptr;
  const Indices order = sort_rows(launcher, packing, wanted, sorted);

  Groups groups;
  Index count = 0;
  Runs runs{};
  // Scratch that is taken during `reduce_runs` would not outlast it.
  runs.keys = launcher.scratch<std::byte>(keys.rows * dtype.bytes);
  reduce_runs(launcher,
              {is_one_word ? sorted : label_groups(launcher, packing, order), dtype, keys.rows},
              [&](Index found) {
                groups = make_room(count = found);
                runs.offsets = groups.offsets;
                return runs;
              });

  for (std::size_t column = 0; const Field& field : packing.known) {
    const bool unpacks = is_one_word && is_in_word(field);
    for_each(launcher, "groups.keys", count,
             [=, to = groups.keys[column++], offsets = groups.offsets](Index i) {
               u64 key = 0;
               if (unpacks) {
                 const u64 digits = field.bits ? load_bits(runs.keys, dtype.bytes, i)
                                                         << (64 - field.shift - field.bits) >>
                                                     (64 - field.bits)
                                               : 0;
                 key = field.order.key_of(field.low + digits, &key);
               } else {
                 key = load_bits(field.data, field.dtype.bytes, order[offsets[i]]);
               }
               store_bits(to, field.dtype.bytes, i, key);
             });
  }
}

}  // namespace sa
