# A Stack that needs no repository and no provider: furrow apply -f examples/inline.yaml
apiVersion: furrow.dev/v1
kind: Stack
metadata:
  name: inline
spec:
  source:
    inline:
      main.tf: |
        variable "ports" {
          type = list(number)
        }

        resource "terraform_data" "listener" {
          for_each = toset([for port in var.ports : tostring(port)])
          input    = "0.0.0.0:${each.key}"
        }

        output "addresses" {
          value = [for listener in terraform_data.listener : listener.output]
        }
  vars:
    - name: ports
      value: [80, 443]
