#pragma once

#include <string_view>
#include <vector>

#include "app/agent/pods/vm_pod.h"

namespace vmfit::agent {

/// A hypervisor's mappings, parted into its guest's RAM and the rest.
struct AddressSpace {
  struct Range {
    Bytes start;
    Bytes end;
  };

  Bytes
      privateGuest;  ///< The size of the guest's blocks, like `sharedGuest`. Both are zero if none is found.
  Bytes sharedGuest;
  std::vector<Range> own;  ///< Where else it can have anonymous memory.
};

/// From /proc/PID/maps. The guest's blocks are known by their sizes.
AddressSpace readAddressSpace(std::string_view maps, const GuestSize& guest);

}  // namespace vmfit::agent
