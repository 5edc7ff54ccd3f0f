cmake_minimum_required(VERSION 3.13)
project(client C)

find_package(jitsym 0.1 REQUIRED COMPONENTS object infer)
find_package(jitsym REQUIRED) # as a second subproject would

add_executable(shared "${SOURCE}")
target_link_libraries(shared jitsym::jitsym)

add_executable(static "${SOURCE}")
target_link_libraries(static jitsym::static jitsym::autoload)

file(WRITE "${CMAKE_BINARY_DIR}/optional.c" [[
#include <jitsym/infer.h>
#include <jitsym/object.h>
int main(void)
{
    jitsym_builder *b = jitsym_begin("f");
    jitsym_infer_unwind(b, "\xc3", 1);
    jitsym_discard(b);
    void (*volatile import)(void) = (void (*)(void))jitsym_add_object;
    return !import;
}
]])
add_executable(optional "${CMAKE_BINARY_DIR}/optional.c")
target_link_libraries(optional jitsym::object jitsym::infer)

foreach(file "${jitsym_READER}" "${jitsym_SCRIPT}")
  if(NOT EXISTS "${file}")
    message(FATAL_ERROR "There is no ${file}")
  endif()
endforeach()
