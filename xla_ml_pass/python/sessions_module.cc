// The environment's sessions inside Python's own process.

#include "pybind11/pybind11.h"
#include "xla_ml_pass/cpu/lowering.h"
#include "xla_ml_pass/env/sessions.h"

namespace xla_ml {
namespace {

namespace py = pybind11;

std::unique_ptr<Sessions> Create() {
  static const auto* const problem = new Problem(CpuProblem());
  return Sessions::Create(*problem);
}

py::bytes Handle(Sessions& sessions, const std::string& request) {
  std::string answer;
  {
    const py::gil_scoped_release unlocked;
    answer = AnswerJson(request, [&](const Json::Value& parsed) {
      return sessions.Handle(parsed);
    });
  }
  return answer;
}

}  // namespace

PYBIND11_MODULE(_sessions, module) {
  py::class_<Sessions>(module, "Sessions")
      .def(py::init(&Create))
      .def("handle", &Handle, "Answers a request in JSON with another.");
}

}  // namespace xla_ml
