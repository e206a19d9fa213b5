provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

variable "environment" { type = string }
variable "subnets" { type = list(string) }

resource "random_password" "shop" {
  length  = 24
  special = false
}

resource "aws_db_subnet_group" "shop" {
  name       = "shop-${var.environment}"
  subnet_ids = var.subnets
}

resource "aws_db_instance" "shop" {
  identifier           = "shop-${var.environment}"
  engine               = "postgres"
  instance_class       = "db.t4g.micro"
  allocated_storage    = 20
  db_subnet_group_name = aws_db_subnet_group.shop.name
  username             = "shop"
  password             = random_password.shop.result
  skip_final_snapshot  = true
}

output "host" { value = aws_db_instance.shop.address }

output "password" {
  value     = random_password.shop.result
  sensitive = true
}
