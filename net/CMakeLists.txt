target_sources(orrery_objects PRIVATE
  checksum.c
  client.c
  clients.c
  due.c
  encodings.c
  flights.c
  intake.c
  layout.c
  mirror.c
  news.c
  packet.c
  parts.c
  sets.c
  tracking.c
  transfers.c
  view.c)
