// What a rewrite says of itself. Its action, its mask, its line in the manual
// and the moves of the tuner all come from this.

#ifndef XLA_ML_PASS_REWRITES_REWRITE_H_
#define XLA_ML_PASS_REWRITES_REWRITE_H_

#include <any>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "xla_ml_pass/analysis/census.h"

namespace xla_ml {

// Sites are decided kind by kind in this order, and each kind sees what the
// earlier ones did. Rewrites of one kind that find the same anchor are rivals
// in one decision.
enum class SiteKind {
  kLocalPatterns,
  kFactorizations,
  kConvolutions,
  kLoopWork,
  kDots,
  kScans,
  kWindows,
  kOrderings,
  kShortLoops,
  kShortRows,
  kNarrowArrays,
  kLanes,
  kShifts,
  kBatches,
  kTemporaries,
  kReductions,
  // Visited from the last, since a buffer for one value changes how often those
  // before it are computed.
  kValues,
  kFunctions,
  kLoops,
  // Settings of XLA's that a policy for sites is asked about.
  kSettings,
  // What XLA's passes leave of the module.
  kKernels,
};

// What a rewrite may change in a result. Each includes those before it.
enum class Numerics {
  kNothing,
  kFusedMultiplyAdd,  // Which multiplies are fused with an add.
  kOrderOfTerms,      // The order in which a sum or the like combines them.
  kMethod,  // A function or a factorisation, for one with a stated error.
};

// What a site's finder knows of its buffers, as shares of the bytes at stake.
struct Buffers {
  double made = 0;   // That it fills.
  double ended = 0;  // That it is the last to read.
  // In use when it runs, at the fullest point that it could move back past or
  // on past, and at the fullest between two uses of its result.
  double live = 0;
  double live_before = 0;
  double live_after = 0;
  double live_while_idle = 0;
  // That computing it again would keep for longer.
  double prolonged = 0;
};

// A place where a rewrite can act.
struct Site {
  xla::HloInstruction* anchor = nullptr;
  // The instructions whose cost the rewrite changes.
  std::vector<xla::HloInstruction*> region = {};
  // What the rewrite scales with: terms of a sum, or trips of a loop.
  double length = 0;
  // Here it could put work on one thread that stock XLA spreads over all.
  bool serializes = false;
  // The names of settings that it works only with.
  std::vector<absl::string_view> settings = {};
  // It is the one site for the whole module, wherever its anchor lies.
  bool spans_module = false;
  // What it gains depends on the trips of its loop, which a cut would shorten.
  bool needs_all_trips = false;

  // For the site's features: what XLA would copy on each run without the
  // rewrite, and whether the anchor keeps its users from being vectorised.
  double copied_bytes = 0;
  bool slows_users = false;
  Buffers buffers = {};

  // Whatever else the finder worked out for the builder.
  std::any details = {};
};

class KernelOrder;

// What a finder looks at.
struct Scene {
  // Inlined and simplified, or for kKernels lowered.
  xla::HloModule& module;
  KernelOrder* kernels = nullptr;
};

struct Rewrite {
  // Plans and policies refer to it, so a released name keeps its meaning.
  absl::string_view name;
  // What it acts on and what it does, for --list-actions and the manual.
  absl::string_view where;
  absl::string_view help;
  Numerics may_change;

  SiteKind kind;
  std::vector<Site> (*find)(const Scene&);
  // It deletes nothing that another site of its kind refers to.
  absl::Status (*build)(const Site&);

  // Masks for taking it at all sites at once: where it may find one, and where
  // that could take parallelism away.
  Mask applies = Always;
  Mask serializes = nullptr;

  // Whether a site is still one, after those before it were rewritten.
  bool (*stands)(const Site&) = nullptr;
  // Makes up for what its sites' settings do to the rest of the module. It runs
  // last, under the plan's flags, unless the plan asks for those settings too.
  absl::Status (*mend)(xla::HloModule&) = nullptr;
  // It leaves work for XLA's simplifier, which later kinds should see done.
  bool needs_simplifying = false;
  // It cannot stand beside a setting that gives the library more to do.
  bool shuns_library = false;
  // It moves instructions into a call, where no guard can follow a value.
  bool outlines = false;
  // The tuner tries it early.
  bool often_gains = false;
};

absl::Span<const Rewrite* const> Rewrites();

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_REWRITE_H_
