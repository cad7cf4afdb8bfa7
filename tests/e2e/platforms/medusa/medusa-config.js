const { defineConfig } = require("@medusajs/framework/utils");

module.exports = defineConfig({
  projectConfig: {
    databaseUrl: process.env.SHOP_DATABASE,
    databaseDriverOptions: { connection: { ssl: false } },
    http: { jwtSecret: "test-only", cookieSecret: "test-only" },
  },
  admin: { disable: true },
});
