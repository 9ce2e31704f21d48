"""The probe that checks, under the real launcher, where a layout's ranks run and how they talk."""
