// The timer, the comparison of outputs and the making of arguments, for Python
// to use on programs that run in jaxlib. It is a C interface, so that any
// Python can load it; python/measure/native.py declares the same.

#include <algorithm>
#include <cstdio>

#include "xla_ml_pass/cpu/agreement.h"
#include "xla_ml_pass/cpu/timer.h"

namespace xla_ml {

struct ArrayView {
  ElementKind kind;
  size_t width;
  size_t rank;
  const int64_t* dimensions;
  std::byte* data;
  size_t bytes;
};

namespace {

std::vector<Array> Borrow(const ArrayView* views, size_t count) {
  std::vector<Array> arrays;
  for (const ArrayView* view = views; view != views + count; ++view) {
    arrays.emplace_back(
        view->kind, view->width,
        std::vector(view->dimensions, view->dimensions + view->rank),
        std::shared_ptr<std::byte>(view->data, [](std::byte*) {}), view->bytes);
  }
  return arrays;
}

// A callback that fails returns a negative number.
std::optional<double> UnlessFailed(double result) {
  return result < 0 ? std::nullopt : std::optional(result);
}

}  // namespace

extern "C" {

double xla_ml_count_non_finite(const ArrayView* views, int count) {
  return CountNonFinite(Borrow(views, count));
}

void xla_ml_choose_arguments(const ArrayView* views, int count,
                             double (*run)(int)) {
  std::vector<Array> arguments = Borrow(views, count);
  ChooseArguments(arguments, /*seed=*/0, [&]() -> std::optional<size_t> {
    return UnlessFailed(run(0));
  });
}

void xla_ml_perturb(const ArrayView* view) { Borrow(view, 1)[0].Perturb(); }

// `views` has `count` for stock XLA, then for the plan, then for each witness.
void xla_ml_compare(const ArrayView* views, int count, int witnesses,
                    char* mismatch, int room) {
  std::vector<std::vector<Array>> perturbed;
  for (int i = 0; i < witnesses; ++i)
    perturbed.push_back(Borrow(views + (2 + i) * count, count));
  const Agreement agreement =
      Compare(Borrow(views, count), perturbed, Borrow(views + count, count));
  std::snprintf(mismatch, room, "%s", agreement.mismatch.c_str());
}

void xla_ml_time(int sides, double (*run)(int side), double budget_secs,
                 int min_rounds, double hopeless_speedup, Timing* timings) {
  std::vector<TimedRun> runs;
  for (int side = 0; side < sides; ++side)
    runs.push_back([=](int) { return UnlessFailed(run(side)); });
  const auto found =
      TimeInTurns(runs, {budget_secs, min_rounds, hopeless_speedup});
  if (found.has_value()) std::copy(found->begin(), found->end(), timings);
}

}  // extern "C"

}  // namespace xla_ml
