# Puts styles, scripts and the libraries' licences into index.html, and that into template.cpp in the working folder.
function(join variable)
  set(all "")
  foreach(name IN LISTS ARGN)
    file(READ "${name}" text)
    string(APPEND all "${text}\n")
  endforeach()
  set(${variable} "${all}" PARENT_SCOPE)
endfunction()

set(own "${CMAKE_CURRENT_LIST_DIR}/page")
join(licences node_modules/uplot/LICENSE node_modules/d3-selection/LICENSE node_modules/d3-flame-graph/LICENSE)
join(styles node_modules/uplot/dist/uPlot.min.css "${own}/style.css")
join(libraries node_modules/uplot/dist/uPlot.iife.min.js node_modules/d3-selection/dist/d3-selection.min.js
     node_modules/d3-flame-graph/dist/d3-flamegraph.min.js)
join(scripts "${own}/basics.js" "${own}/timeline.js" "${own}/flame.js" "${own}/sites.js" "${own}/main.js")
file(READ "${own}/index.html" page)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE template.cpp "namespace memtally {\nconst char* page_template() { return R\"memtally(${page})memtally\"; }\n}\n")
