# Spin models of the machine's concurrent protocols.

function(add_model name)
  add_test(NAME model-${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check.sh"
    "${CMAKE_C_COMPILER}" "${CMAKE_CURRENT_SOURCE_DIR}/${name}.pml" ${ARGN})
endfunction()

add_model(occupancy FENCE WAIT LOCK RECALL)
add_model(standing RECALL RECHECK EXCHANGE ORDER LAST)
add_model(release GRACE ORDER BORROWERS)
add_model(pins GRACE ORDER LAST PARK)
add_model(laggard UNREAD SERIAL ORDER)
add_model(sweep CLAIM REGISTERS DRAIN UNCLAIM)
add_model(gradual ORDER RESCAN DOUBT)
add_model(young ELDERS LIST FORGET)
add_model(stop ENTRY REPEAT PLACE)
add_model(reset HAZARD RECHECK SUPERSEDED WAIT LAST)
add_model(restart LAST WAKE QUEUED ABANDONED)
add_model(monitor PROBE)
add_model(mailbox RECHECK WANTED CLEAR OFFER)
