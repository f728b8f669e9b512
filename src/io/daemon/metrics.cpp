#include "io/daemon/metrics.h"

#include <algorithm>
#include <ctime>
#include <mutex>
#include <sstream>

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include "io/kube/system.h"

namespace vmfit::daemon {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;

prometheus::ClientMetric& addSeries(std::vector<MetricFamily>& families, const MetricName& name,
                                    MetricType type, const MetricLabels& labels) {
  auto family = std::ranges::find(families, name.name, &MetricFamily::name);
  if (family == families.end())
    family = families.insert(family, {std::string(name.name), std::string(name.help), type});
  prometheus::ClientMetric& series = family->metric.emplace_back();
  for (const auto& [key, value] : labels) series.label.push_back({key, value});
  return series;
}

void collectProcess(Scrape& scrape) {
  scrape.counter({"process_cpu_seconds_total", "User and system CPU time spent, in seconds."}, {},
                 static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  std::istringstream pages(kube::readFile("/proc/self/statm").value_or(""));
  if (long mapped = 0, resident = 0; pages >> mapped >> resident)
    scrape.gauge({"process_resident_memory_bytes", "Resident memory, in bytes."}, {},
                 static_cast<double>(resident * sysconf(_SC_PAGESIZE)));
}

}  // namespace

void Counter::add(double amount) const { counter_->Increment(amount); }

void Histogram::observe(double value) const { histogram_->Observe(value); }

void Scrape::gauge(const MetricName& name, const MetricLabels& labels, double value) {
  addSeries(*families_, name, MetricType::Gauge, labels).gauge.value = value;
}

void Scrape::counter(const MetricName& name, const MetricLabels& labels, double value) {
  addSeries(*families_, name, MetricType::Counter, labels).counter.value = value;
}

struct Metrics::State {
  prometheus::Registry registry;
  std::mutex mutex;
  std::vector<std::function<void(Scrape&)>> collectors{collectProcess};
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}

Metrics::~Metrics() = default;

Counter Metrics::counter(const MetricName& name, const MetricLabels& labels) {
  auto builder = prometheus::BuildCounter().Name(std::string(name.name)).Help(std::string(name.help));
  return Counter(builder.Register(state_->registry).Add(labels));
}

Histogram Metrics::histogram(const MetricName& name, const MetricLabels& labels,
                             const std::vector<double>& bounds) {
  auto builder = prometheus::BuildHistogram().Name(std::string(name.name)).Help(std::string(name.help));
  return Histogram(builder.Register(state_->registry).Add(labels, bounds));
}

void Metrics::onScrape(std::function<void(Scrape&)> collect) {
  const std::scoped_lock lock(state_->mutex);
  state_->collectors.push_back(std::move(collect));
}

std::string Metrics::render(Scraper scraper) const {
  std::vector<MetricFamily> families = state_->registry.Collect();
  Scrape scrape(families, scraper);
  const std::scoped_lock lock(state_->mutex);
  for (const auto& collect : state_->collectors) collect(scrape);
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace vmfit::daemon
