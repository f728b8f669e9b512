#include "query/resize/output.h"

#include <array>

#include "query/render/assumptions.h"
#include "query/render/list_writer.h"

namespace vmfit::resize {
namespace {

using ResizeRoute = Forecast::Route;

constexpr std::array kResizeRoutes{"nothing", "in-place", "migration", "restart", "never"};

std::string changesTable(const Forecast& forecast, const render::Terminal& terminal) {
  render::Table table({{""}, {"NOW", render::Table::Align::Right}, {"AFTER", render::Table::Align::Right}});
  const auto add = [&](std::string name, std::string now, std::string after) {
    if (now != after) table.add({std::move(name), std::move(now), std::move(after)});
  };
  add("guest", human(forecast.from.guest), human(forecast.to.guest));
  add("sockets", std::to_string(forecast.from.sockets), std::to_string(forecast.to.sockets));
  add("overhead added", human(forecast.from.overheadGrowth), human(forecast.to.overheadGrowth));
  for (const std::string_view name : {api::kMemory, api::kCpu}) {
    const auto amount = [&](const api::ResourceList& list) {
      const auto quantity = list.get(name);
      if (!quantity) return std::string("none");
      return name == api::kMemory ? human(quantity->bytes()) : quantity->str();
    };
    add(fmt::format("compute's {} request", name), amount(forecast.podBefore.requests),
        amount(forecast.podAfter.requests));
    add(fmt::format("compute's {} limit", name), amount(forecast.podBefore.limits),
        amount(forecast.podAfter.limits));
  }
  add("compute's hugepages", human(forecast.hugepagesBefore), human(forecast.hugepagesAfter));
  return table.empty() ? "" : table.render(terminal) + "\n";
}

std::string routeVerdict(const Forecast& forecast, const render::Terminal& terminal) {
  const std::string because = fmt::format("{}.", forecast.cause.message);
  switch (forecast.route) {
    case ResizeRoute::Nothing:
      return terminal.paragraph("Nothing to do: ", "it has that size.", render::Tone::Good);
    case ResizeRoute::InPlace:
      return terminal.paragraph("In place: ", "the VM keeps running in its pod, if its node has the room.",
                                render::Tone::Good);
    case ResizeRoute::Migration: return terminal.paragraph("By migration: ", because, render::Tone::Warning);
    case ResizeRoute::Restart:
      return terminal.paragraph(
          forecast.cause.reason == Reason::Stopped ? "At its next start: " : "After a restart: ", because,
          render::Tone::Warning);
    case ResizeRoute::Never: break;
  }
  return terminal.paragraph("Not possible: ", because, render::Tone::Bad);
}

void writeResizeSide(manifest::JsonWriter& json, const api::VmSize& size, const api::Resources& compute) {
  json.beginObject().member("guestBytes", size.guest.count()).member("sockets", size.sockets);
  json.member("overheadGrowthBytes", size.overheadGrowth.count()).key("compute").beginObject();
  for (const auto& [side, list] : {std::pair("requests", &compute.requests), {"limits", &compute.limits}}) {
    json.key(side).beginObject();
    if (const auto cpu = list->get(api::kCpu)) json.member("cpuMilli", cpu->milliValue());
    if (const auto memory = list->get(api::kMemory)) json.member("memory", memory->value());
    json.endObject();
  }
  json.endObject().endObject();
}

}  // namespace

std::string toText(const ResizeReport& report, const render::Terminal& terminal) {
  std::string text = terminal.paint(render::Tone::Strong, render::describe(report.object)) + "\n\n";
  text += changesTable(report.forecast, terminal) + routeVerdict(report.forecast, terminal);
  for (const Obstacle& hazard : report.forecast.hazards)
    text += terminal.paragraph("Needs --force: ", hazard.message + ".", render::Tone::Bad);
  for (const std::string& warning : report.forecast.warnings)
    text += terminal.paragraph("Warning: ", warning, render::Tone::Warning);
  if (!report.assumptions.empty()) text += "\n";
  render::Assumptions assumptions;
  assumptions.add(report.assumptions);
  return text + assumptions.render(terminal);
}

std::string toJson(const ResizeReport& report) {
  const Forecast& forecast = report.forecast;
  std::string text;
  manifest::JsonWriter json(text, manifest::JsonWriter::Style::Indented);
  json.beginObject().member("apiVersion", "vmfit.io/v1alpha1").member("kind", "ResizeForecast");
  render::writeRef(json.key("object").beginObject(), report.object);
  json.endObject().member("route", kResizeRoutes.at(static_cast<std::size_t>(forecast.route)));
  json.member("reason", forecast.cause.reason.name()).member("message", forecast.cause.message);
  if (!forecast.to.guest.isZero()) {
    writeResizeSide(json.key("from"), forecast.from, forecast.podBefore);
    writeResizeSide(json.key("to"), forecast.to, forecast.podAfter);
  }
  if (!report.patch.empty()) json.key("patch").raw(report.patch);
  json.key("hazards").beginArray();
  for (const auto& [reason, message] : forecast.hazards)
    json.beginObject().member("reason", reason.name()).member("message", message).endObject();
  json.endArray();
  render::writeStrings(json, "warnings", forecast.warnings);
  render::writeStrings(json, "assumptions", report.assumptions);
  json.endObject();
  return text + "\n";
}

}  // namespace vmfit::resize
