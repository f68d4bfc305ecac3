// Lets Python make a LoadPlan, ask it for lengths and positions, and count a selection.
#include <pybind11/stl.h>

#include <algorithm>
#include <optional>

#include "cc/core/load/load_plan.h"
#include "cc/python/bindings.h"

namespace dataops {
namespace {

std::shared_ptr<LoadPlan> PlanLoad(std::vector<std::string> paths, const Summaries& summaries,
                                   std::string selection, int shuffle, int64_t seed,
                                   uint64_t window_bytes, int64_t batch_size,
                                   std::optional<int64_t> epochs, int64_t start,
                                   std::string history, int64_t pipeline, int64_t pipelines,
                                   int64_t replicas_each, bool drop_remainder) {
  const std::shared_ptr<const Manifest> manifest = MakeManifest(std::move(paths), summaries);
  const OrderOptions order{static_cast<Shuffle>(shuffle), static_cast<uint64_t>(seed), window_bytes,
                           std::move(selection), std::move(history)};
  std::shared_ptr<const LoadPlan> plan;
  RunWithoutGil([&](const Cancelled&) {
    return LoadPlan::Create(
        manifest, {batch_size, epochs, start, pipeline, pipelines, replicas_each, drop_remainder},
        order, &plan);
  });
  return std::const_pointer_cast<LoadPlan>(plan);
}

uint64_t PositionAfter(const LoadPlan& plan, int64_t steps) {
  uint64_t position = 0;
  RaiseIfError(plan.schedule().PositionAfter(steps, &position));
  return position;
}

std::optional<uint64_t> BatchesIn(const LoadPlan& plan) {
  const uint64_t batches = plan.schedule().batches();
  return batches == Schedule::kEndless ? std::nullopt : std::optional(batches);
}

uint64_t CountSelected(std::vector<std::string> paths, const Summaries& summaries,
                       const std::string& selection, const std::vector<uint64_t>& damaged) {
  const std::shared_ptr<const Manifest> manifest = MakeManifest(std::move(paths), summaries);
  uint64_t count = 0;
  RunWithoutGil([&](const Cancelled&) {
    Mixture mixture;
    DATAOPS_RETURN_IF_ERROR(
        Mixture::Create(*manifest, selection, /*sorts=*/!damaged.empty(), &mixture));
    count = mixture.records();
    for (const Selection& source : mixture.sources()) {
      for (const uint64_t slot : damaged) count -= source.NumbersOf(slot).size();
    }
    return Status();
  });
  return count;
}

}  // namespace

void BindOrders(py::module_& module) {
  py::class_<LoadPlan, std::shared_ptr<LoadPlan>>(module, "LoadPlan")
      .def(py::init(&PlanLoad), py::arg("paths"), py::arg("summaries"), py::arg("selection"),
           py::arg("shuffle"), py::arg("seed"), py::arg("window_bytes"), py::arg("batch_size"),
           py::arg("epochs"), py::arg("start"), py::arg("history"), py::arg("pipeline"),
           py::arg("pipelines"), py::arg("replicas_each"), py::arg("drop_remainder"))
      .def_property_readonly("records",
                             [](const LoadPlan& self) { return self.schedule().records(); })
      .def_property_readonly("steps_per_epoch",
                             [](const LoadPlan& self) { return self.schedule().steps_per_epoch(); })
      .def_property_readonly("batches", &BatchesIn)
      .def("position_after", &PositionAfter);
  module.def("count_selected", &CountSelected);
}

}  // namespace dataops
