#include <pybind11/stl.h>

#include <optional>

#include "cc/core/schedule.h"
#include "cc/python/bindings.h"

namespace dataops {
namespace {

Schedule MakeSchedule(uint64_t records, int64_t batch_size, std::optional<int64_t> epochs,
                      int64_t start, int64_t pipeline, int64_t pipelines, int64_t replicas_each,
                      bool drop_remainder) {
  Schedule schedule;
  RaiseIfError(Schedule::Create(
      records, {batch_size, epochs, start, pipeline, pipelines, replicas_each, drop_remainder},
      &schedule));
  return schedule;
}

uint64_t PositionAfter(const Schedule& schedule, int64_t steps) {
  uint64_t position = 0;
  RaiseIfError(schedule.PositionAfter(steps, &position));
  return position;
}

}  // namespace

void BindOrders(py::module_& module) {
  py::class_<Schedule>(module, "Schedule")
      .def(py::init(&MakeSchedule))
      .def_property_readonly("steps_per_epoch", &Schedule::steps_per_epoch)
      .def("position_after", &PositionAfter);
}

}  // namespace dataops
