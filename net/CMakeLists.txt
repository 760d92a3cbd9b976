target_sources(orrery_objects PRIVATE
  checksum.c
  client.c
  clients.c
  encodings.c
  flights.c
  intake.c
  layout.c
  mirror.c
  packet.c
  parts.c
  tracking.c
  transfers.c
  view.c)
