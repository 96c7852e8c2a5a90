#ifndef XLA_ML_PASS_REWRITES_SHARE_HALO_H_
#define XLA_ML_PASS_REWRITES_SHARE_HALO_H_

#include "xla_ml_pass/rewrites/rewrite.h"

namespace xla_ml {

// Copies an array once with its neighbours at both ends of the last axis, and
// reads each roll or pad of it as a slice of that copy. XLA would copy it twice
// for each roll, or test for the edge at each element.
//
//   a = concatenate(x[:, -1:], x[:, :-1]);  b = concatenate(x[:, 1:], x[:, :1])
//   =>
//   h = concatenate(x[:, -1:], x, x[:, :1]);  a = h[:, :-2];  b = h[:, 2:]
extern const Rewrite kShareHalo;

}  // namespace xla_ml

#endif  // XLA_ML_PASS_REWRITES_SHARE_HALO_H_
