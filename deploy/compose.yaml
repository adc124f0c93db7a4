# Put certificate.pem and key.pem beside this file, readable by user 10001. Then:
#
#   docker compose up -d
#   docker compose exec incumbent incumbent token create alice --role write
services:
  incumbent:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    ports: ["7420:7420", "7421:7421"]
    volumes: ["store:/data"]
    secrets: [certificate, key]
    restart: unless-stopped
    stop_grace_period: 40s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  store:

secrets:
  certificate:
    file: certificate.pem
  key:
    file: key.pem
