from django.db import models


class Product(models.Model):
    stock = models.IntegerField()


class Sale(models.Model):
    user_id = models.IntegerField()
    product = models.ForeignKey(Product, models.CASCADE)
