domains:
  train_ticket:
    description: buy a train ticket
    slots:
      origin: where the trip starts
      destination: where the trip ends
      date: day of travel
      time: when the train leaves
      passengers: how many are traveling
      class: level of service
  coach_bus:
    description: book a long-distance bus
    slots:
      from: where the bus leaves
      to: where the bus goes
      departure date: day out
      return date: day back
      adults: grown-up travelers
      children: young travelers
      operator: who runs the bus
  taxi_order:
    description: call a cab
    slots:
      pickup: where to be collected
      destination: where to go
      time: when to be collected
      passengers: how many ride
      car type: kind of car
      payment: how to pay
  rental_car:
    description: rent a car
    slots:
      location: where the car is collected
      return location: where the car is left
      start date: first day
      end date: last day
      car: kind of car
      price: most per day
      company: who rents it
  send_package:
    description: ship a package
    slots:
      origin: where it is sent from
      destination: where it goes
      weight: how heavy
      speed: how fast
      recipient: who gets it
      item: what is inside
  barber_visit:
    description: book a haircut
    slots:
      service: what to have done
      name: who the booking is for
      barber: who does the work
      date: day of the visit
      time: time of the visit
      phone: customer's number
  tshirt_order:
    description: order shirts and other clothes
    slots:
      product: what to buy
      size: size wanted
      color: color wanted
      quantity: number of pieces
      brand: who makes it
      price: most to pay
  island_ferry:
    description: buy a foot passenger ferry ticket
    slots:
      source: where the boat leaves
      destination: where the boat lands
      day: day of travel
      departure time: when to leave
      arrival time: when to get there
      travelers: how many go
      ticket type: kind of ticket
