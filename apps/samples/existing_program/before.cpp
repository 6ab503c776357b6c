// A plain CAF program. One bad line ends its actor for good.

#include "converter.hpp"

void caf_main(caf::actor_system& system) {
  serve(system, system.spawn(converter, 1.609344));
}

CAF_MAIN()
