#include <pybind11/stl.h>

#include <optional>

#include "cc/core/load/load_plan.h"
#include "cc/python/bindings.h"

namespace dataops {
namespace {

Schedule PlanLoad(std::vector<std::string> paths, const Summaries& summaries, int shuffle,
                  int64_t batch_size, std::optional<int64_t> epochs, int64_t start,
                  int64_t pipeline, int64_t pipelines, int64_t replicas_each, bool drop_remainder) {
  std::shared_ptr<const LoadPlan> plan;
  RaiseIfError(LoadPlan::Create(
      MakeManifest(std::move(paths), summaries),
      {batch_size, epochs, start, pipeline, pipelines, replicas_each, drop_remainder},
      {static_cast<Shuffle>(shuffle)}, &plan));
  return plan->schedule();
}

uint64_t PositionAfter(const Schedule& schedule, int64_t steps) {
  uint64_t position = 0;
  RaiseIfError(schedule.PositionAfter(steps, &position));
  return position;
}

}  // namespace

void BindOrders(py::module_& module) {
  py::class_<Schedule>(module, "Schedule")
      .def_property_readonly("steps_per_epoch", &Schedule::steps_per_epoch)
      .def("position_after", &PositionAfter);
  module.def("plan_load", &PlanLoad, py::arg("paths"), py::arg("summaries"), py::arg("shuffle"),
             py::arg("batch_size"), py::arg("epochs"), py::arg("start"), py::arg("pipeline"),
             py::arg("pipelines"), py::arg("replicas_each"), py::arg("drop_remainder"));
}

}  // namespace dataops
