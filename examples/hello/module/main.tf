variable "audience" {
  type = string
}

locals {
  greeting = "Hello, ${var.audience}!"
}

# Under `furrow up`, the provider reaches Furrow's own cluster with no settings.
resource "kubernetes_config_map_v1" "greeting" {
  metadata {
    name = "greeting"
  }
  data = {
    text = local.greeting
  }
}

output "greeting" {
  value = local.greeting
}
