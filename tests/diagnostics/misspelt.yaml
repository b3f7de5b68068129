passes:
  - inplce
  - lower
