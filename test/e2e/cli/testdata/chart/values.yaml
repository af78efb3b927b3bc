# The stand-in kubelet goes by the names of the images.
web: web:1
migrate: migrate:1
smoke: smoke:1
deadline: 600
