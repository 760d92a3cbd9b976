target_sources(orrery_objects PRIVATE
  checksum.c
  clients.c
  flights.c
  intake.c
  layout.c
  mirror.c
  packet.c
  parts.c
  tracking.c
  transfers.c
  view.c)
