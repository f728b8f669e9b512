#pragma once

#include "core/api/running.h"
#include "core/manifest/json_patch.h"

// What the mutating webhook reads of the pods and VMIs that it is shown, and writes into them.
namespace vmfit::api {

using manifest::JsonPatch;

struct NewPod {
  PodSpec spec;
  Labels labels;
  Labels annotations;
};

NewPod readNewPod(const Field& pod);

/// Only a VMI's `reservedOverhead` and annotations, so that no other field can keep a ledger from being
/// guarded.
VmiSpec readReservation(const Field& vmi);

JsonPatch::Path annotationPath(std::string_view key);

/// Writes how the requests and limits under `path` differ.
void writeResourceChanges(JsonPatch& patch, const JsonPatch::Path& path, const Resources& before,
                          const Resources& after);

/// The same for `container`, which is an element of `pod.containers`, in a patch of that Pod.
void writeContainerChanges(JsonPatch& patch, const PodSpec& pod, const Container& container,
                           const Resources& after);

/// Writes how `after` differs from `before` in resources, overhead and class, into a patch of a Pod. Both
/// have that Pod's containers.
void writePodChanges(JsonPatch& patch, const PodSpec& before, const PodSpec& after);

/// Writes how the annotations differ, and leaves alone those that are in neither.
void writeAnnotationChanges(JsonPatch& patch, const Labels& before, const Labels& after);

/// Writes the pod's list of containers anew, with this one at its end.
void appendContainer(JsonPatch& patch, const manifest::Value& pod, std::string_view containerJson);

// These are for a patch of a VMI.

void writeReservedOverhead(JsonPatch& patch, const VmiSpec& now, Bytes addedOverhead, bool memLockRequired);
/// The sizes in its spec and status, and the conditions of a hotplug that `next` no longer has.
void writeInstanceChanges(JsonPatch& patch, const Instance& now, const Instance& next);
/// What virt-handler writes at the end of a hotplug.
void writeEndOfHotplug(JsonPatch& patch, const Instance& now, Bytes overhead);

}  // namespace vmfit::api
