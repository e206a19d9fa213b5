provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

variable "environment" { type = string }
variable "cidr" { type = string }

data "aws_availability_zones" "all" {}

resource "aws_vpc" "main" {
  cidr_block = var.cidr
  tags       = { Name = "shop-${var.environment}" }
}

resource "aws_subnet" "private" {
  count             = 2
  vpc_id            = aws_vpc.main.id
  cidr_block        = cidrsubnet(var.cidr, 8, count.index)
  availability_zone = data.aws_availability_zones.all.names[count.index]
}

output "subnets" { value = aws_subnet.private[*].id }
