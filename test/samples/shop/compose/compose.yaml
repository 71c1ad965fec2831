services:
  web:
    build: ..
    ports: ["80:8080"]
    env_file: web.env
    environment:
      UPSTREAM: http://shop_api:8080
    depends_on: [shop_api]
  shop_api:
    image: shop
    environment: [GREETING=api]
