#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace prometheus {
class Counter;
class Histogram;
struct MetricFamily;
}  // namespace prometheus

namespace vmfit::daemon {

using MetricLabels = std::map<std::string, std::string>;

struct MetricName {
  std::string_view name;
  std::string_view help;
};

/// A cheap handle, valid as long as its Metrics.
class Counter {
 public:
  explicit Counter(prometheus::Counter& counter) : counter_(&counter) {}
  void add(double amount = 1) const;

 private:
  prometheus::Counter* counter_;
};

class Histogram {
 public:
  explicit Histogram(prometheus::Histogram& histogram) : histogram_(&histogram) {}
  void observe(double value) const;

 private:
  prometheus::Histogram* histogram_;
};

/// Whether a request for the metrics has shown the token.
enum class Scraper : std::uint8_t { Anyone, Trusted };

/// Values that are read afresh for each scrape, so that a series ends with the thing it describes.
class Scrape {
 public:
  Scrape(std::vector<prometheus::MetricFamily>& families, Scraper scraper)
      : families_(&families), scraper_(scraper) {}

  bool mayNameTenants() const { return scraper_ == Scraper::Trusted; }

  void gauge(const MetricName& name, const MetricLabels& labels, double value);
  /// For a total that someone else keeps, such as the kernel.
  void counter(const MetricName& name, const MetricLabels& labels, double value);

 private:
  std::vector<prometheus::MetricFamily>* families_;
  Scraper scraper_;
};

/// A process's Prometheus metrics, which include its own CPU time and memory. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  /// Asking again with the same name and labels gives the same series.
  Counter counter(const MetricName& name, const MetricLabels& labels = {});
  Histogram histogram(const MetricName& name, const MetricLabels& labels, const std::vector<double>& bounds);
  /// `collect` runs on the thread that serves /metrics. What it uses must outlive that server.
  void onScrape(std::function<void(Scrape&)> collect);

  /// The text exposition format.
  std::string render(Scraper scraper = Scraper::Anyone) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace vmfit::daemon
