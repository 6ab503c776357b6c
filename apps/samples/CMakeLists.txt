# Programs that show how the library is used; docs/samples.md lists them.

# They do no heavy work, and CAF's templates build much faster so.
add_compile_options(-O0)

block()
  set(BUILD_SHARED_LIBS OFF)
  swactor_add_pch(swactor_sample_pch HEADERS <caf/all.hpp> USES CAF::core)
endblock()

function(swactor_sample name source library)
  add_executable(sample-${name} ${source})
  target_include_directories(sample-${name} PRIVATE .)
  target_link_libraries(sample-${name} PRIVATE ${library})
  swactor_reuse_pch(sample-${name} swactor_sample_pch)
endfunction()

# The first takes only CAF from its library.
swactor_sample(before existing_program/before.cpp swactor::local)
swactor_sample(after existing_program/after.cpp swactor::local)
swactor_sample(job-queue job_queue/main.cpp swactor::program)
swactor_sample(single-writer single_writer/main.cpp swactor::program)
swactor_sample(custom-strategy custom_strategy/main.cpp swactor::program)
