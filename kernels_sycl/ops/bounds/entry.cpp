// The result is the findings: as an array if the call did not wait, else as None and the numbers.
#include "call/lookup.hpp"

namespace sa {
namespace {

enum class Mode { kFatal, kWarning, kIgnore };

const Operation kBoundsCheck("bounds_check_indices", [](Call& call) {
  const Mode mode = call.choice<Mode>(
      "mode", {{"fatal", Mode::kFatal}, {"warning", Mode::kWarning}, {"ignore", Mode::kIgnore}});
  BoundsRequest request{.allow_trailing = call.flag("allow_trailing"),
                        .repair = mode != Mode::kFatal,
                        .repair_despite_offsets =
                            call.choice<bool>("bad_offsets", {{"repair", true}, {"raise", false}})};
  const Use use = request.repair ? Use::kUpdated : Use::kRead;
  const Array rows = call.integers("rows_per_table");
  const Array indices = call.integers("indices", use);
  const Array offsets = call.offsets("bags", use);
  std::optional<Array> batches;
  if (call.value("batch_offsets")) batches = call.integers("batch_offsets");
  request.tables = rows.size();
  request.count = indices.size();
  request.bags = offsets.size() - 1;
  if (offsets.dtype() == DType{Kind::kSigned, 4} &&
      request.count > highest_index(*offsets.element)) {
    throw ValueError("offsets has dtype int32, which cannot reach the end of ", request.count,
                     " indices");
  }
  if (call.value("weights")) {
    const Shape shape = call.array("weights").shape;
    if (shape != Shape{request.count} && shape != Shape{0}) {
      throw ValueError("weights has shape ", shape, ", but there are ", request.count, " indices");
    }
  }
  require_shares(request.tables, batches, request.bags);
  if (request.repair && call.overlap(indices, offsets))
    throw ValueError("indices and offsets overlap");
  if (const Index table = first_bad_table(call, rows, batches, request.bags); table >= 0) {
    return give_findings(call, {.bad_table = table});
  }
  if (mode != Mode::kIgnore || !request.repair_despite_offsets || indices.on_host ||
      offsets.on_host) {
    call.will_wait(
        "for what it finds. Pass mode='ignore' and bad_offsets='repair', with indices and offsets "
        "on the device.");
  }
  Result& report = call.result({kFindings}, call.caller.element("int64"));

  Launcher& launcher = call.start();
  Result new_indices = Result::in_place(indices), new_offsets = Result::in_place(offsets);
  request.indices = request.repair ? as_indices(call.make(new_indices)) : call.indices(indices);
  request.offsets = request.repair ? as_indices(call.make(new_offsets)) : call.indices(offsets);
  request.rows_per_table = call.indices(rows);
  if (batches) request.batch_offsets = call.indices(*batches);
  const bool waits = call.waits();
  request.findings = waits ? launcher.scratch<BoundsFindings>(1)
                           : reinterpret_cast<BoundsFindings*>(call.make(report).data);
  bounds_check(launcher, request);

  const BoundsFindings found = waits ? launcher.download(request.findings, 1)[0] : BoundsFindings{};
  if (request.repair && (!waits || found.bad_indices)) call.write_back(new_indices);
  if (request.repair && (!waits || found.bad_offsets)) call.write_back(new_offsets);
  if (waits) give_findings(call, found);
});

}  // namespace
}  // namespace sa
